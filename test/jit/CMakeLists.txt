add_test(NAME jit.cache COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/cache.py
                                    --build ${PROJECT_BINARY_DIR})
