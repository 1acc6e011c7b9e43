add_executable(tile-opt main.cpp)
target_link_libraries(tile-opt PRIVATE TileCodegen TileGradient)
tile_use_mlir(tile-opt)
