add_subdirectory(syntax)

file(GLOB sources CONFIGURE_DEPENDS *.cpp builtins/*.cpp check/*.cpp)
add_library(TileFrontend STATIC ${sources})
tile_use_mlir(TileFrontend)
tile_embed(TileFrontend tilePrelude ${CMAKE_CURRENT_SOURCE_DIR}/prelude.tile)
target_link_libraries(TileFrontend PUBLIC TileManifest PRIVATE TileDialect TileSyntax)

# ccache does not follow `#embed`, so the prelude's hash goes on the command line.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS prelude.tile)
file(MD5 ${CMAKE_CURRENT_SOURCE_DIR}/prelude.tile hash)
set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/tilePrelude.cpp PROPERTY COMPILE_DEFINITIONS HASH=${hash})
