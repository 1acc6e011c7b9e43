add_subdirectory(syntax)

file(GLOB sources CONFIGURE_DEPENDS *.cpp builtins/*.cpp check/*.cpp)
add_library(TileFrontend STATIC ${sources})
tile_use_mlir(TileFrontend)
# The prelude's files are read as one, so they share their names. Those that start with `_` are private.
file(GLOB prelude CONFIGURE_DEPENDS prelude/*.tile)
tile_embed(TileFrontend tilePrelude ${prelude})
target_link_libraries(TileFrontend PUBLIC TileDialect PRIVATE TileGradient TileSyntax)
