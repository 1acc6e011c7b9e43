cmake_minimum_required(VERSION 3.25)
project(Tile VERSION 0.1.0 LANGUAGES C CXX)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Settings)
include(Cuda)
include(Mlir)

enable_testing()
foreach(folder dialects frontend passes codegen runtime tools examples test)
  add_subdirectory(${folder})
endforeach()
