add_test(NAME package COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py
                              ${PROJECT_BINARY_DIR} $<TARGET_FILE_DIR:TileMockCuda>)
