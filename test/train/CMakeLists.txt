# The format's own package reads every checkpoint. Its wheel suits the frameworks' Python too.
set(packages ${CMAKE_CURRENT_BINARY_DIR}/packages)
tile_pip_install(${packages}/safetensors --no-deps --target ${packages} safetensors==0.8.*)

function(add_train_test name script)
  add_test(NAME train.${name} COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}.py
                                      --build ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(train.${name} PROPERTIES SKIP_RETURN_CODE 77
                                                ENVIRONMENT PYTHONPATH=${packages})
endfunction()

add_train_test(program program Runs GoodCheckpointsSurvive Refusals)
add_train_test(torch.interp follows_torch Long)
add_train_test(torch.sim follows_torch --device sim --arch sm_90a Short)
add_train_test(torch.cuda follows_torch --device cuda Long Usual)

# The mock driver has the simulator behind it, so this replays a real graph without a GPU.
add_train_test(graph program --device cuda OnDevice)
set_property(TEST train.graph APPEND PROPERTY
  ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/test/runtime/cuda/mock)
