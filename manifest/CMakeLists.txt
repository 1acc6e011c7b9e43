find_package(nlohmann_json 3.10 REQUIRED)
tile_glob_sources(sources)
add_library(TileManifest STATIC ${sources})
target_link_libraries(TileManifest PRIVATE nlohmann_json::nlohmann_json)
