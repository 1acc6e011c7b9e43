file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(TileApi OBJECT ${sources})
target_include_directories(TileApi PRIVATE include)
find_package(nlohmann_json 3.10 REQUIRED)
target_link_libraries(TileApi PRIVATE nlohmann_json::nlohmann_json)
# No launch runs these, and libtile_runtime is to stay small.
set_source_files_properties(Buffers.cpp Safetensors.cpp SafetensorsFile.cpp PROPERTIES
                            COMPILE_OPTIONS -Oz)
target_compile_definitions(TileApi PRIVATE TILE_VERSION="${PROJECT_VERSION}")

# Makes `target` tile::`name`, with the public headers.
function(tile_publish target name)
  add_library(tile::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS compiler/*.cpp)
add_library(tile SHARED $<TARGET_OBJECTS:TileApi> ${sources})
target_link_libraries(tile PRIVATE TileJit TileReport)
# The disk cache tells builds of the compiler apart by this.
target_link_options(tile PRIVATE LINKER:--build-id=sha1)
# Another thread may be compiling when the process exits, so LLVM's globals are never destroyed.
target_link_options(tile PRIVATE LINKER:--wrap=__cxa_atexit,-z,nodelete)
# With $ORIGIN, the ANTLR runtime can travel beside the library.
set_target_properties(tile PROPERTIES BUILD_RPATH $ORIGIN)
tile_publish(tile tile)

add_library(tile_runtime SHARED $<TARGET_OBJECTS:TileApi> standalone/Open.cpp)
target_link_libraries(tile_runtime PRIVATE TileCore)
target_link_options(tile_runtime PRIVATE LINKER:--icf=safe)
tile_publish(tile_runtime runtime)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
foreach(target tile tile_runtime)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${exports},--no-undefined,--as-needed)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports}
                                             SOVERSION ${PROJECT_VERSION_MAJOR})
endforeach()

# The archive holds one object, in which only tile.h is global, so that it clashes with nothing.
# Joined as bitcode, it needs few symbols and relocations, which would double its size.
file(GLOB sources CONFIGURE_DEPENDS *.cpp standalone/*.cpp ../runtime/*/*.cpp ../manifest/*.cpp)
add_library(TileBitcode OBJECT ${sources})
target_include_directories(TileBitcode PRIVATE include)
target_link_libraries(TileBitcode PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(TileBitcode SYSTEM PRIVATE ${TILE_CUDA_INCLUDE})
target_compile_definitions(TileBitcode PRIVATE TILE_VERSION="${PROJECT_VERSION}")
target_compile_options(TileBitcode PRIVATE -flto)
# These run once for each module, entry, device or tuning, or only to print.
set_source_files_properties(../manifest/Consistency.cpp ../manifest/Json.cpp
  ../manifest/ModuleFile.cpp ../runtime/core/CompiledModule.cpp ../runtime/core/Race.cpp
  ../runtime/core/Targets.cpp ../runtime/core/Module.cpp ../runtime/cuda/Library.cpp
  ../runtime/cuda/Properties.cpp ../runtime/cuda/DriverOutput.cpp PROPERTIES COMPILE_OPTIONS -Oz)
set_target_properties(TileBitcode PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_custom_command(OUTPUT Runtime.o
  COMMAND ${TILE_LLVM_PREFIX}/bin/llvm-link $<TARGET_OBJECTS:TileBitcode> -o Runtime.bc
  COMMAND ${TILE_LLVM_PREFIX}/bin/opt Runtime.bc -o Runtime.bc -passes=internalize,globaldce,mergefunc
          -internalize-public-api-list=tile_*
  COMMAND ${TILE_LLVM_PREFIX}/bin/llc Runtime.bc -o Runtime.o -filetype=obj -relocation-model=pic
  COMMAND ${CMAKE_OBJCOPY} --strip-unneeded Runtime.o
          --redefine-sym DW.ref.__gxx_personality_v0=tile_personality
  DEPENDS TileBitcode $<TARGET_OBJECTS:TileBitcode> COMMAND_EXPAND_LISTS VERBATIM)
add_library(tile_runtime_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/Runtime.o)
set_target_properties(tile_runtime_static PROPERTIES OUTPUT_NAME tile_runtime LINKER_LANGUAGE CXX
                      ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_link_libraries(tile_runtime_static INTERFACE stdc++ m z pthread ${CMAKE_DL_LIBS})
tile_publish(tile_runtime_static runtime_static)
