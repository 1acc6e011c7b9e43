add_executable(gpt2 Checkpoint.cpp Main.cpp Model.cpp)
tile_embed(gpt2 modelSource ${CMAKE_CURRENT_SOURCE_DIR}/gpt2.tile)
target_link_libraries(gpt2 PRIVATE ExampleCommon)
