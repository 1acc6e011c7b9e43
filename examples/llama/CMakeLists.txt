add_executable(llama Batcher.cpp Chat.cpp Config.cpp Expression.cpp Flags.cpp Main.cpp Model.cpp
                     Template.cpp Weights.cpp)
tile_embed(llama llamaSource ${CMAKE_CURRENT_SOURCE_DIR}/llama.tile)
target_link_libraries(llama PRIVATE ExampleCommon)
