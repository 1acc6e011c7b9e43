tile_tablegen(Passes.td Passes.h.inc "-gen-pass-decls -name Tile")

tile_glob_sources(sources)
add_library(TilePasses STATIC ${sources})
target_link_libraries(TilePasses PUBLIC TileSm)
tile_use_mlir(TilePasses)
