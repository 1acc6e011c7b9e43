find_package(nlohmann_json 3.10 REQUIRED)
tile_glob_sources(sources)
add_library(TileReport STATIC ${sources})
target_link_libraries(TileReport PRIVATE nlohmann_json::nlohmann_json)
