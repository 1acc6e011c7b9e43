tile_glob_sources(sources)
add_library(TileManifest STATIC ${sources})
