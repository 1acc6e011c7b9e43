add_executable(train Batches.cpp Checkpoint.cpp Files.cpp Flags.cpp Main.cpp Model.cpp Plot.cpp)
tile_embed(train trainSource ${CMAKE_CURRENT_SOURCE_DIR}/train.tile)
target_link_libraries(train PRIVATE ExampleCommon)
