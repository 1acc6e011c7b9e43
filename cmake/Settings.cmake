# Flags and helpers that every target shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_options(-Wall -Wextra -Werror -Wno-unused-parameter -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections)
add_link_options(-fuse-ld=lld LINKER:--gc-sections)
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE) # Without CCACHE_DEPEND, a miss would preprocess all that the precompiled header holds.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_DEPEND=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()

# Sets `variable` to every .cpp file in and below the current folder.
macro(tile_glob_sources variable)
  file(GLOB_RECURSE ${variable} CONFIGURE_DEPENDS *.cpp)
endmacro()

# Defines the constant `const unsigned char name[]` and its `name##Size` in `target`, from the files
# that are named after `name`, joined.
function(tile_embed target name)
  list(JOIN ARGN "\"\n,\n#embed \"" paths)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT [[
extern const unsigned char @name@[];
extern const unsigned long @name@Size;
alignas(8) const unsigned char @name@[] = {
#embed "@paths@"
};
const unsigned long @name@Size = sizeof(@name@);
]] @ONLY)
  # ccache does not follow `#embed`, so the files' hash goes on the command line.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(hash "")
  foreach(path IN LISTS ARGN)
    file(MD5 ${path} part)
    string(MD5 hash ${hash}${part})
  endforeach()
  set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS HASH=${hash}
    COMPILE_OPTIONS -Wno-c23-extensions SKIP_PRECOMPILE_HEADERS ON)
  target_sources(${target} PRIVATE ${source})
endfunction()
