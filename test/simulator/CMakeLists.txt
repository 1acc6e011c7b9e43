file(GLOB sources CONFIGURE_DEPENDS probes/*.cpp)
add_library(TileSimProbes STATIC ${sources})
target_compile_options(TileSimProbes PRIVATE -O0)

add_executable(tile-sim-record Record.cpp)
target_link_libraries(tile-sim-record PRIVATE TileSimProbes TileCore)

file(GLOB sources CONFIGURE_DEPENDS *Test.cpp)
add_executable(tile-sim-test ${sources})
target_link_libraries(tile-sim-test PRIVATE TileSimProbes TileSim GTest::gtest_main)
target_compile_options(tile-sim-test PRIVATE -O0)
target_compile_definitions(tile-sim-test PRIVATE
  TILE_RECORDINGS="${CMAKE_CURRENT_SOURCE_DIR}/recordings")
add_test(NAME simulator COMMAND tile-sim-test)
target_precompile_headers(tile-sim-test PRIVATE <gtest/gtest.h> <random>)

file(GLOB sources CONFIGURE_DEPENDS mutation/*.cpp)
add_executable(tile-sim-mutation-test ${sources})
target_link_libraries(tile-sim-mutation-test PRIVATE tile::tile GTest::gtest_main)
target_compile_definitions(tile-sim-mutation-test PRIVATE
  TILE_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
add_test(NAME simulator-mutants COMMAND tile-sim-mutation-test)
