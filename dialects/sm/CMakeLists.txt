tile_tablegen(SmEnums.td SmEnums.h.inc -gen-enum-decls SmEnums.cpp.inc -gen-enum-defs)
tile_tablegen(SmOps.td
  SmDialect.h.inc "-gen-dialect-decls -dialect=sm"
  SmDialect.cpp.inc "-gen-dialect-defs -dialect=sm"
  SmAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=sm"
  SmAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=sm"
  SmTypes.h.inc "-gen-typedef-decls -typedefs-dialect=sm"
  SmTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=sm"
  SmOps.h.inc -gen-op-decls
  SmOps.cpp.inc -gen-op-defs)

tile_glob_sources(sources)
add_library(TileSm STATIC ${sources})
target_link_libraries(TileSm PUBLIC TileDialect)
tile_use_mlir(TileSm)
