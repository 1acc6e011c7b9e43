add_executable(tile-layout-tests LayoutTest.cpp)
target_link_libraries(tile-layout-tests PRIVATE TileSm TileMlir GTest::gtest_main)
add_test(NAME layouts COMMAND tile-layout-tests)
