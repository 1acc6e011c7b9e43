find_package(nlohmann_json 3.10 REQUIRED)
# GPT-2's reader of safetensors files serves here too.
add_executable(train Batches.cpp Checkpoint.cpp Files.cpp Flags.cpp Main.cpp Model.cpp Plot.cpp
                     ../gpt2/Checkpoint.cpp)
tile_embed(train trainSource ${CMAKE_CURRENT_SOURCE_DIR}/train.tile)
target_link_libraries(train PRIVATE tile::tile nlohmann_json::nlohmann_json)
