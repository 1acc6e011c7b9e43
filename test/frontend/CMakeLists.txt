add_executable(FrontendTest FrontendTest.cpp)
tile_use_mlir(FrontendTest)
target_link_libraries(FrontendTest PRIVATE TileFrontend GTest::gtest_main)
add_test(NAME FrontendTest COMMAND FrontendTest)

foreach(device sim cuda)
  add_test(NAME frontend.order.${device} COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/order.py --build
                                                 ${PROJECT_BINARY_DIR} --device ${device})
  set_tests_properties(frontend.order.${device} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
