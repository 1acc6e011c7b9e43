# find_package(Tile) gives tile::tile, tile::runtime, tile::runtime_static, tile::tilec and
# tile_add_module.

include(${CMAKE_CURRENT_LIST_DIR}/TileTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TileAddModule.cmake)
