tile_glob_sources(sources)
add_library(TileInterpreter STATIC ${sources})
tile_use_mlir(TileInterpreter)
target_link_libraries(TileInterpreter PRIVATE TileDialect)
# These loops run once for each element, whatever the compiler's own optimisation level is.
set_source_files_properties(Accesses.cpp Elementwise.cpp Tiles.cpp PROPERTIES
  COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
