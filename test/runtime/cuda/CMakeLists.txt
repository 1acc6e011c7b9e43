# The test links the mock, so that is what opening libcuda.so.1 finds, even beside a real driver.
add_library(TileMockCuda SHARED MockDriver.cpp)
set_target_properties(TileMockCuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)
target_include_directories(TileMockCuda SYSTEM PUBLIC ${TILE_CUDA_INCLUDE})
target_compile_options(TileMockCuda PUBLIC -O0)
target_link_libraries(TileMockCuda PRIVATE TileSim)

add_executable(tile-cuda-test CudaTest.cpp TuneTest.cpp)
target_compile_definitions(tile-cuda-test PRIVATE TILE_TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
# LD_LIBRARY_PATH must not put a real driver first.
target_link_options(tile-cuda-test PRIVATE LINKER:--disable-new-dtags)
target_link_libraries(tile-cuda-test PRIVATE tile::tile TileMockCuda GTest::gmock_main)
add_test(NAME runtime.cuda COMMAND tile-cuda-test)
