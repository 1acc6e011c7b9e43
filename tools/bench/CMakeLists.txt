# overhead.py builds its own copy, on a machine that has only the library. This keeps it compiling.
add_library(TileLaunchBenchmark OBJECT launch.cpp)
target_link_libraries(TileLaunchBenchmark PRIVATE tile::tile)
