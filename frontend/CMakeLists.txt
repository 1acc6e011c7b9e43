add_subdirectory(syntax)

file(GLOB sources CONFIGURE_DEPENDS *.cpp builtins/*.cpp check/*.cpp)
add_library(TileFrontend STATIC ${sources})
tile_use_mlir(TileFrontend)
tile_embed(TileFrontend tilePrelude ${CMAKE_CURRENT_SOURCE_DIR}/prelude.tile)
target_link_libraries(TileFrontend PUBLIC TileDialect PRIVATE TileSyntax)
