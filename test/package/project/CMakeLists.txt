# A user's project, which test/package/run.py builds against the unpacked tarball.
cmake_minimum_required(VERSION 3.20)
project(User LANGUAGES CXX)

find_package(Tile 0.1 REQUIRED)
foreach(library tile runtime runtime_static)
  add_executable(with_${library} app.cpp)
  target_compile_options(with_${library} PRIVATE -Wall -Wextra -Wpedantic -Werror)
  target_link_libraries(with_${library} PRIVATE tile::${library})
  tile_add_module(with_${library} model.tile ARCH sm_90a sm_80 DEFINE T=f16)
endforeach()
