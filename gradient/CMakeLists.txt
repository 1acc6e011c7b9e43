tile_glob_sources(sources)
add_library(TileGradient STATIC ${sources})
target_link_libraries(TileGradient PUBLIC TileDialect)
tile_use_mlir(TileGradient)
