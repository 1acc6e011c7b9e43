add_test(NAME runtime.gpu COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/extremes.py
                                  --build ${PROJECT_BINARY_DIR})
set_tests_properties(runtime.gpu PROPERTIES SKIP_RETURN_CODE 77)
