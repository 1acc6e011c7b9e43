tile_glob_sources(sources)
add_library(TileFusion STATIC ${sources})
target_link_libraries(TileFusion PUBLIC TileDialect TileManifest)
tile_use_mlir(TileFusion)
# A first call waits for the search among schedules, whatever the compiler's own optimisation level is.
list(FILTER sources INCLUDE REGEX "/fusion/(schedule|terms)/[^/]*$")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
