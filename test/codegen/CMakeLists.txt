foreach(cases tiles loops levels)
  foreach(device sim cuda)
    foreach(arch sm_90a sm_80)
      add_test(NAME ${cases}.${device}.${arch}
               COMMAND ${TILE_PYTHON} -B ${PROJECT_SOURCE_DIR}/test/conformance/run.py
                       --tilec $<TARGET_FILE:tilec> --device ${device} --arch ${arch}
                       ${CMAKE_CURRENT_SOURCE_DIR}/${cases}.py)
      set_tests_properties(${cases}.${device}.${arch} PROPERTIES SKIP_RETURN_CODE 77)
    endforeach()
  endforeach()
endforeach()
