# LLVM and MLIR 22, linked from their static archives so that libtile.so needs neither at run time.

find_program(LLVM_CONFIG NAMES llvm-config-22 REQUIRED)
function(tile_llvm_config variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE text
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(words UNIX_COMMAND "${text}")
  set(${variable} ${words} PARENT_SCOPE)
endfunction()
tile_llvm_config(TILE_LLVM_PREFIX --prefix)
tile_llvm_config(llvm_archives --link-static --libfiles nvptx passes linker irreader frontendopenmp)

# MLIR's own CMake targets pull in the shared libLLVM. lld takes only the members that it needs.
file(GLOB mlir_archives ${TILE_LLVM_PREFIX}/lib/libMLIR*.a)
add_library(TileMlir INTERFACE)
target_include_directories(TileMlir SYSTEM INTERFACE ${TILE_LLVM_PREFIX}/include)
target_link_libraries(TileMlir INTERFACE ${mlir_archives} ${llvm_archives} z -l:libzstd.a
                      ${CMAKE_DL_LIBS})

set(TILE_COMPILER_OPTIMIZATION -O1 CACHE STRING
    "Optimisation of the code that includes MLIR; -O0 builds twice as fast")
add_custom_target(TileGenerated)
add_library(TilePch STATIC ${PROJECT_SOURCE_DIR}/cmake/Precompiled.cpp)
target_link_libraries(TilePch PUBLIC TileMlir)
target_compile_options(TilePch PUBLIC ${TILE_COMPILER_OPTIMIZATION} -Xclang -fno-pch-timestamp)
target_precompile_headers(TilePch PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
add_dependencies(TilePch TileGenerated)

# Lets `target` include MLIR, through the precompiled header and after every TableGen output.
function(tile_use_mlir target)
  target_link_libraries(${target} PRIVATE TileMlir)
  target_compile_options(${target} PRIVATE ${TILE_COMPILER_OPTIMIZATION} -Xclang -fno-pch-timestamp)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE) # The header is precompiled with -fPIC, and clang refuses -fPIE.
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC)
  endif()
  target_precompile_headers(${target} REUSE_FROM TilePch)
  add_dependencies(${target} TileGenerated)
endfunction()

# Runs mlir-tblgen on `input`, once for each pair of an output name and its flags.
function(tile_tablegen input)
  file(GLOB_RECURSE definitions CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.td)
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    add_custom_command(OUTPUT ${output} DEPENDS ${definitions}
      COMMAND ${TILE_LLVM_PREFIX}/bin/mlir-tblgen ${flags} -I ${TILE_LLVM_PREFIX}/include
              -I ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${input}
              --write-if-changed -o ${output})
    list(APPEND outputs ${output})
  endwhile()
  cmake_path(GET input STEM name)
  add_custom_target(Generate${name} DEPENDS ${outputs})
  add_dependencies(TileGenerated Generate${name})
endfunction()
