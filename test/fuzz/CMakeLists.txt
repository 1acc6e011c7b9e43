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
tile_fuzzer(safetensors Safetensors.cpp ${tilec}/Safetensors.cpp ${tilec}/Array.cpp)
tile_fuzzer(module Module.cpp ${core}/Call.cpp ${core}/Facts.cpp ${core}/Frame.cpp
            ${core}/Overlap.cpp)
tile_fuzzer(source Source.cpp)
tile_use_mlir(fuzz-source)
target_link_libraries(fuzz-source PRIVATE TileFrontend)
