tile_glob_sources(sources)
add_library(TileEditor STATIC ${sources})
target_compile_options(TileEditor PRIVATE ${TILE_COMPILER_OPTIMIZATION})
target_link_libraries(TileEditor PRIVATE tile::tile ${TILE_LLVM_PREFIX}/lib/libLLVMSupportLSP.a
                                         TileMlir)
