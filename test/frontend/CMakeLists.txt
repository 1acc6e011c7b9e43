add_executable(FrontendTest FrontendTest.cpp LazyFileTest.cpp)
tile_use_mlir(FrontendTest)
target_link_libraries(FrontendTest PRIVATE TileFrontend GTest::gtest_main)
add_test(NAME FrontendTest COMMAND FrontendTest)

add_device_tests(frontend order)
