set(run ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py --build ${PROJECT_BINARY_DIR} --jobs 2)
# The seeds take the two targets in turn.
add_test(NAME random.sim COMMAND ${run})
add_test(NAME random.cuda COMMAND ${run} --device cuda)
add_test(NAME random.funcs.sim COMMAND ${run} --kind func --count 450 --schedules 3)
# Here each seed takes both targets, and one respelling in turn, so there must be a seed for each.
add_test(NAME random.respelled.sim COMMAND ${run} --kind respelled --count 61)
add_test(NAME random.gradients COMMAND ${run} --kind gradient --count 285)
add_test(NAME random.gradients.sim COMMAND ${run} --kind fused-gradient --count 36 --schedules 2)
add_test(NAME random.ragged COMMAND ${run} --kind ragged-gradient --count 200)
add_test(NAME random.ragged.sim COMMAND ${run} --kind fused-ragged --count 60 --schedules 2)
set_tests_properties(random.sim random.cuda random.funcs.sim random.respelled.sim random.gradients
                     random.gradients.sim random.ragged random.ragged.sim
                     PROPERTIES SKIP_RETURN_CODE 77 PROCESSORS 2)

foreach(arch sm_90a sm_80)
  add_test(NAME random.regressions.${arch}
           COMMAND ${TILE_PYTHON} -B ${PROJECT_SOURCE_DIR}/test/conformance/run.py --tilec $<TARGET_FILE:tilec>
                   --device sim --arch ${arch} ${CMAKE_CURRENT_SOURCE_DIR}/regressions.py)
endforeach()
