find_package(nlohmann_json 3.10 REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
set(script ${CMAKE_CURRENT_SOURCE_DIR}/character_kinds.py)
add_custom_command(OUTPUT CharacterKinds.inc DEPENDS ${script}
                   COMMAND Python3::Interpreter ${script} CharacterKinds.inc)
add_executable(gpt2 Checkpoint.cpp Main.cpp Model.cpp Tokenizer.cpp CharacterKinds.inc)
tile_embed(gpt2 modelSource ${CMAKE_CURRENT_SOURCE_DIR}/gpt2.tile)
target_include_directories(gpt2 PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpt2 PRIVATE tile::tile nlohmann_json::nlohmann_json)
