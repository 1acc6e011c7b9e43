# Checking arguments and launching on a GPU need no LLVM.
tile_glob_sources(sources)
add_library(TileCore STATIC ${sources})
target_include_directories(TileCore SYSTEM PRIVATE ${TILE_CUDA_INCLUDE})
target_link_libraries(TileCore PUBLIC TileManifest ${CMAKE_DL_LIBS})
