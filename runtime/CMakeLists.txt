add_subdirectory(manifest)
add_subdirectory(sim)

# Checking arguments and launching on a GPU need no LLVM.
file(GLOB sources CONFIGURE_DEPENDS core/*.cpp cuda/*.cpp)
add_library(TileCore STATIC ${sources})
target_include_directories(TileCore SYSTEM PRIVATE ${TILE_CUDA_INCLUDE})
target_link_libraries(TileCore PUBLIC TileManifest ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS jit/*.cpp)
add_library(TileJit STATIC ${sources})
tile_use_mlir(TileJit)
target_link_libraries(TileJit PUBLIC TileCore
                      PRIVATE TileFrontend TileFusion TileInterpreter TileCodegen TileSim)

file(GLOB sources CONFIGURE_DEPENDS api/*.cpp)
add_library(tile SHARED ${sources})
add_library(tile::tile ALIAS tile)
target_include_directories(tile PUBLIC include)
target_compile_definitions(tile PRIVATE TILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tile PRIVATE TileJit)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
target_link_options(tile PRIVATE LINKER:--version-script=${exports},--no-undefined,--as-needed)
# The disk cache tells builds of the compiler apart by this.
target_link_options(tile PRIVATE LINKER:--build-id=sha1)
# With $ORIGIN, the ANTLR runtime can travel beside the library.
set_target_properties(tile PROPERTIES LINK_DEPENDS ${exports} BUILD_RPATH $ORIGIN
                                      SOVERSION ${PROJECT_VERSION_MAJOR})
