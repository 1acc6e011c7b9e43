foreach(device sim cuda)
  add_test(NAME tiles.${device}
           COMMAND ${TILE_PYTHON} -B ${PROJECT_SOURCE_DIR}/test/conformance/run.py
                   --tilec $<TARGET_FILE:tilec> --device ${device} ${CMAKE_CURRENT_SOURCE_DIR}/tiles.py)
  set_tests_properties(tiles.${device} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
