# The formats' own packages write the tests' models, and are the references for their text.
set(packages ${CMAKE_CURRENT_BINARY_DIR}/packages)
tile_pip_install(${packages}/tokenizers --no-deps --target ${packages} tokenizers==0.23.*
                 safetensors==0.8.* jinja2==3.1.* markupsafe==3.*)

function(add_llama_test name script)
  add_test(NAME llama.${name} COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}.py
                                      --build ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(llama.${name} PROPERTIES SKIP_RETURN_CODE 77
                                                ENVIRONMENT PYTHONPATH=${packages})
endfunction()

add_llama_test(text text)
add_llama_test(interp tiny)
add_llama_test(sim.sm_80 tiny --device sim --arch sm_80 OnDevice.test_bf16)
foreach(arch sm_90a sm_80)
  add_llama_test(cuda.${arch} tiny --device cuda --arch ${arch} OnDevice)
endforeach()

# The mock driver has a simulated Hopper behind it, so this replays real graphs without a GPU.
add_llama_test(graph tiny --device cuda OnDevice)
set_property(TEST llama.graph APPEND PROPERTY
  ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/test/runtime/cuda/mock)
