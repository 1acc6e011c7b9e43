tile_glob_sources(sources)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(ZLIB REQUIRED)
add_executable(tilec ${sources})
target_link_libraries(tilec PRIVATE tile::tile TileEditor TileManifest TileReport
                                    nlohmann_json::nlohmann_json ZLIB::ZLIB)
