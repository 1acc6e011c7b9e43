add_executable(GradientTest RulesTest.cpp MinimumCutTest.cpp)
tile_use_mlir(GradientTest)
target_link_libraries(GradientTest PRIVATE TileFrontend TileGradient GTest::gtest_main)
add_test(NAME GradientTest COMMAND GradientTest)

add_device_tests(gradient chunks)
add_device_tests(gradient attention)
add_device_tests(gradient passes)
add_device_tests(gradient rounds)
