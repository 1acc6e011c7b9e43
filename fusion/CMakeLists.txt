tile_glob_sources(sources)
add_library(TileFusion STATIC ${sources})
target_link_libraries(TileFusion PUBLIC TileDialect TileManifest)
tile_use_mlir(TileFusion)
