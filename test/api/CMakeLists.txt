add_executable(tile-api-test ApiTest.cpp DriverTest.cpp FuncTest.cpp GpuTest.cpp InPlaceTest.cpp
                             WeightsTest.cpp FromC.c)
set_target_properties(tile-api-test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_include_directories(tile-api-test SYSTEM PRIVATE ${TILE_CUDA_INCLUDE})
target_compile_options(tile-api-test PRIVATE -O0)
target_link_libraries(tile-api-test PRIVATE tile::tile GTest::gmock_main)
add_test(NAME api COMMAND tile-api-test)
