tile_glob_sources(sources)
add_library(TileJit STATIC ${sources})
tile_use_mlir(TileJit)
target_link_libraries(TileJit PUBLIC TileCore
                      PRIVATE TileFrontend TileFusion TileInterpreter TileExplain TileSim)
