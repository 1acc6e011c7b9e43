tile_glob_sources(sources)
add_executable(tilec ${sources})
target_link_libraries(tilec PRIVATE tile::tile TileManifest)
