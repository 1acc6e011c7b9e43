function(tile_conformance name)
  add_test(NAME conformance.${name} COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py
                                            --tilec $<TARGET_FILE:tilec> ${ARGN})
  set_tests_properties(conformance.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

tile_conformance(interp --device interp)
foreach(device sim cuda)
  foreach(arch sm_90a sm_80)
    tile_conformance(${device}.${arch} --device ${device} --arch ${arch})
  endforeach()
endforeach()
