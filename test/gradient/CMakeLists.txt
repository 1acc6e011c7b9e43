add_executable(GradientTest RulesTest.cpp MinimumCutTest.cpp)
tile_use_mlir(GradientTest)
target_link_libraries(GradientTest PRIVATE TileFrontend TileGradient GTest::gtest_main)
add_test(NAME GradientTest COMMAND GradientTest)

foreach(device sim cuda)
  add_test(NAME gradient.chunks.${device} COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/chunks.py --build
                                                  ${PROJECT_BINARY_DIR} --device ${device})
  set_tests_properties(gradient.chunks.${device} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
