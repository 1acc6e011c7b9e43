add_subdirectory(report)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(TileExplain STATIC ${sources})
target_link_libraries(TileExplain PUBLIC TileCodegen TileReport)
tile_use_mlir(TileExplain)
