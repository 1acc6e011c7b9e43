foreach(device interp sim cuda)
  add_test(NAME conformance.${device}
           COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py --tilec $<TARGET_FILE:tilec>
                   --device ${device} --required)
  set_tests_properties(conformance.${device} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
