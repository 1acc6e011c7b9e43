find_program(TILE_ANTLR antlr4 REQUIRED)
find_path(TILE_ANTLR_INCLUDE antlr4-runtime.h PATH_SUFFIXES antlr4-runtime REQUIRED)
# Debian's static archive is not position-independent, so it cannot go into libtile.so.
find_library(TILE_ANTLR_LIBRARY antlr4-runtime REQUIRED)

add_custom_command(OUTPUT TileLexer.cpp TileLexer.h TileParser.cpp TileParser.h DEPENDS Tile.g4
  COMMAND ${TILE_ANTLR} -Dlanguage=Cpp -Werror -no-listener -package tilec::frontend
          -Xexact-output-dir -o ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/Tile.g4)

# The generated code has u8"" literals, whose type changed in C++20.
add_library(TileGrammar STATIC TileLexer.cpp TileParser.cpp)
set_target_properties(TileGrammar PROPERTIES CXX_STANDARD 17)
target_compile_options(TileGrammar PRIVATE -w -O1)
target_include_directories(TileGrammar SYSTEM PUBLIC ${TILE_ANTLR_INCLUDE})
target_link_libraries(TileGrammar PUBLIC ${TILE_ANTLR_LIBRARY})

tile_glob_sources(sources)
add_library(TileSyntax STATIC ${sources})
target_compile_options(TileSyntax PRIVATE ${TILE_COMPILER_OPTIMIZATION})
target_link_libraries(TileSyntax PRIVATE TileGrammar TileMlir)
