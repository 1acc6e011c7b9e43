# The .tile files here are lit's. These scripts check the numbers.
function(add_fusion_test script device arch)
  set(name fusion.${script}.${device}.${arch})
  add_test(NAME ${name} COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}.py --build
                                ${PROJECT_BINARY_DIR} --device ${device} --arch ${arch})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

foreach(arch sm_90a sm_80)
  foreach(script attention formulas candidates ragged steps operands epilogues)
    add_fusion_test(${script} sim ${arch})
    add_fusion_test(${script} cuda ${arch})
  endforeach()
  add_fusion_test(large cuda ${arch})
endforeach()

add_test(NAME fusion.picks COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/picks.py --build
                                   ${PROJECT_BINARY_DIR})
