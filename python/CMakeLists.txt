# The wheel: the extension module, with the library and tilec from a build of the compiler.
# pip configures this folder, as pyproject.toml tells it to; the root project does not.
cmake_minimum_required(VERSION 3.25)
project(TilePython LANGUAGES NONE)

set(TILE_BUILD "" CACHE PATH "A folder in which tilec has been built, to use instead of building")
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH root)
include(${root}/cmake/Prerequisites.cmake)

enable_language(CXX)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

if(NOT TILE_BUILD)
  set(TILE_BUILD ${root}/build-wheel)
  # pip's isolation would follow PYTHONPATH into the environment that fetches CUDA's pieces.
  unset(ENV{PYTHONPATH})
  # The tools that an earlier run found may have been in an environment that pip has deleted.
  execute_process(COMMAND ${CMAKE_COMMAND} --preset default --fresh -B ${TILE_BUILD} -DTILE_TESTS=OFF
                  WORKING_DIRECTORY ${root} COMMAND_ERROR_IS_FATAL ANY)
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  execute_process(COMMAND ${CMAKE_COMMAND} --build ${TILE_BUILD} --parallel ${cores} --target tilec
                  COMMAND_ERROR_IS_FATAL ANY)
endif()

set(staged ${PROJECT_BINARY_DIR}/staged)
file(REMOVE_RECURSE ${staged})
execute_process(COMMAND ${CMAKE_COMMAND} --install ${TILE_BUILD} --prefix ${staged} --strip
                        --component compiler COMMAND_ERROR_IS_FATAL ANY)
install(DIRECTORY ${staged}/ DESTINATION . USE_SOURCE_PERMISSIONS)
file(GLOB library ${staged}/lib/libtile.so.*)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_DOMAIN tile ${sources})
target_compile_features(_native PRIVATE cxx_std_20)
target_include_directories(_native PRIVATE ${root}/api/include)
target_link_libraries(_native PRIVATE ${library})
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib)
# A RUNPATH would hide the interpreter's own search path. Under conda, the system's C++ library would
# then be loaded first, and be too old for PyTorch.
target_link_options(_native PRIVATE LINKER:--disable-new-dtags)
install(TARGETS _native DESTINATION .)

# nanobind and its hash table are linked in. The latter's notice is the top of its header.
file(GLOB notice ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE)
file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header LIMIT 2000)
string(REGEX REPLACE "#ifndef.*" "" header "${header}")
file(WRITE ${staged}/share/doc/tile/licenses/robin-map.txt "${header}")
file(COPY_FILE "${notice}" ${staged}/share/doc/tile/licenses/nanobind.txt)
