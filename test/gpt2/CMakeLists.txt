function(add_gpt2_test name)
  add_test(NAME gpt2.${name} COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/tiny.py --build
                                     ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(gpt2.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

add_gpt2_test(interp --device interp)
foreach(arch sm_90a sm_80)
  foreach(device sim cuda)
    add_gpt2_test(${device}.${arch} --device ${device} --arch ${arch} Numbers)
  endforeach()
endforeach()

# The mock driver has the simulator behind it, so this replays a real graph without a GPU.
add_gpt2_test(graph --device cuda Numbers)
set_tests_properties(gpt2.graph PROPERTIES
  ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/test/runtime/cuda/mock)
