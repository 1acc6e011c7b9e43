set(python ${TILE_PYTHON} -B)
foreach(device interp sim cuda)
  add_test(NAME examples.${device} COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/correctness.py
                                           --build ${PROJECT_BINARY_DIR} --device ${device})
  set_tests_properties(examples.${device} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
add_test(NAME examples.efficiency COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/efficiency.py
                                          --build ${PROJECT_BINARY_DIR} --ptxas ${TILE_PTXAS})
add_test(NAME examples.embed COMMAND embed ${PROJECT_SOURCE_DIR}/examples/attn.tile)
add_test(NAME examples.demo COMMAND demo ${PROJECT_SOURCE_DIR}/examples)
