if(NOT TILE_FUZZ)
  return()
endif()

function(tile_fuzzer name)
  add_executable(fuzz-${name} ${ARGN})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz-${name} PRIVATE TileManifest)
endfunction()

set(tilec ${PROJECT_SOURCE_DIR}/tools/tilec)
set(core ${PROJECT_SOURCE_DIR}/runtime/core)
tile_fuzzer(npy Npy.cpp ${tilec}/Npy.cpp ${tilec}/Array.cpp)
tile_fuzzer(npz Npz.cpp ${tilec}/Npz.cpp ${tilec}/Npy.cpp ${tilec}/Array.cpp)
find_package(ZLIB REQUIRED)
target_link_libraries(fuzz-npz PRIVATE ZLIB::ZLIB)
tile_fuzzer(safetensors Safetensors.cpp ${PROJECT_SOURCE_DIR}/api/SafetensorsFile.cpp
            ${PROJECT_SOURCE_DIR}/api/Convert.cpp)
tile_fuzzer(module Module.cpp ${core}/Call.cpp ${core}/Facts.cpp ${core}/Frame.cpp
            ${core}/Overlap.cpp)
tile_fuzzer(source Source.cpp)
tile_use_mlir(fuzz-source)
target_link_libraries(fuzz-source PRIVATE TileFrontend)
