tile_tablegen(TileOps.td
  TileDialect.h.inc "-gen-dialect-decls -dialect=tile"
  TileDialect.cpp.inc "-gen-dialect-defs -dialect=tile"
  TileAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=tile"
  TileAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=tile"
  TileTypes.h.inc "-gen-typedef-decls -typedefs-dialect=tile"
  TileTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=tile"
  TileOps.h.inc -gen-op-decls
  TileOps.cpp.inc -gen-op-defs)

tile_glob_sources(sources)
add_library(TileDialect STATIC ${sources})
target_link_libraries(TileDialect PUBLIC TileManifest)
tile_use_mlir(TileDialect)
