# The test links the mock, so that is what opening libcuda.so.1 finds, even beside a real driver.
add_library(TileMockCuda SHARED MockDriver.cpp)
set_target_properties(TileMockCuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)
target_include_directories(TileMockCuda SYSTEM PUBLIC ${TILE_CUDA_INCLUDE})
target_compile_options(TileMockCuda PUBLIC -O0)
target_link_libraries(TileMockCuda PRIVATE TileSim)

add_executable(tile-cuda-test CudaTest.cpp LimitsTest.cpp TuneTest.cpp ../../api/DriverTest.cpp)
target_compile_definitions(tile-cuda-test PRIVATE TILE_TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache"
                           TILE_TEST_STORED="${CMAKE_CURRENT_SOURCE_DIR}/Inputs")
# LD_LIBRARY_PATH must not put a real driver first.
target_link_options(tile-cuda-test PRIVATE LINKER:--disable-new-dtags)
target_link_libraries(tile-cuda-test PRIVATE tile::tile TileMockCuda GTest::gmock_main)
add_test(NAME runtime.cuda COMMAND tile-cuda-test)

function(add_guest_test sanitizer rounds)
  set(target tile-guest-${sanitizer}-test)
  add_executable(${target} GuestTest.cpp ${ARGN})
  target_compile_definitions(${target} PRIVATE TILE_TEST_ROUNDS=${rounds}
                             TILE_TEST_MODULES="${CMAKE_CURRENT_SOURCE_DIR}/modules")
  target_compile_options(${target} PRIVATE -fsanitize=${sanitizer})
  target_link_options(${target} PRIVATE -fsanitize=${sanitizer} LINKER:--disable-new-dtags)
  target_link_libraries(${target} PRIVATE TileMockCuda GTest::gmock_main)
  add_test(NAME runtime.guest.${sanitizer} COMMAND ${target})
endfunction()

add_guest_test(leak 10000)
target_link_libraries(tile-guest-leak-test PRIVATE tile::runtime_static)

# ThreadSanitizer must compile the runtime itself.
get_target_property(sources TileBitcode SOURCES)
add_guest_test(thread 10 ${sources})
target_include_directories(tile-guest-thread-test PRIVATE ${PROJECT_SOURCE_DIR}/api/include)
target_link_libraries(tile-guest-thread-test PRIVATE z)
target_compile_definitions(tile-guest-thread-test PRIVATE TILE_VERSION="")
set_target_properties(tile-guest-thread-test PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
