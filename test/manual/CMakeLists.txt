# The examples in Python need the wheel and PyTorch, so the test python.wheel runs those.
add_test(NAME manual COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/commands.py
                             --build ${PROJECT_BINARY_DIR} --ptxas ${TILE_PTXAS})
