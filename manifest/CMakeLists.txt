find_package(nlohmann_json 3.10 REQUIRED)
find_package(ZLIB REQUIRED)
tile_glob_sources(sources)
# These run once for each module, and are much of libtile_runtime.
set_source_files_properties(Consistency.cpp Json.cpp ModuleFile.cpp PROPERTIES COMPILE_OPTIONS -Os)
add_library(TileManifest STATIC ${sources})
target_link_libraries(TileManifest PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
