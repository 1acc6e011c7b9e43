# Finds CUDA's three pieces: TILE_CUDA_INCLUDE (cuda.h), TILE_LIBDEVICE and TILE_PTXAS. They come
# from a toolkit if there is one, and otherwise from NVIDIA's wheels, put into the build folder.

include(Python)
option(TILE_CUDA_WHEELS "Use NVIDIA's wheels even if a CUDA toolkit is installed" OFF)

# Takes the pieces from `root` if it has all three, of CUDA 12.8 or later.
function(tile_try_cuda root)
  if(TILE_PTXAS OR NOT EXISTS ${root}/include/cuda.h OR NOT EXISTS ${root}/bin/ptxas
     OR NOT EXISTS ${root}/nvvm/libdevice/libdevice.10.bc)
    return()
  endif()
  file(STRINGS ${root}/include/cuda.h version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" version "${version}")
  if(version GREATER_EQUAL 12080)
    set(TILE_CUDA_INCLUDE ${root}/include CACHE PATH "The folder of cuda.h" FORCE)
    set(TILE_LIBDEVICE ${root}/nvvm/libdevice/libdevice.10.bc CACHE FILEPATH "libdevice" FORCE)
    set(TILE_PTXAS ${root}/bin/ptxas CACHE FILEPATH "The assembler that the tests run" FORCE)
    message(STATUS "Using CUDA from ${root}")
  endif()
endfunction()

if(NOT TILE_CUDA_WHEELS)
  string(REPLACE ":" ";" path_parents "$ENV{PATH}")
  list(TRANSFORM path_parents REPLACE "/bin/?$" "")
  foreach(root $ENV{CUDA_HOME} ${path_parents} /usr/local/cuda)
    tile_try_cuda(${root})
  endforeach()
endif()

if(NOT TILE_PTXAS)
  set(wheels ${PROJECT_BINARY_DIR}/cuda)
  tile_pip_install(${wheels}/nvidia/cu13/bin/ptxas --no-deps --target ${wheels}
    nvidia-cuda-runtime==13.0.* nvidia-cuda-nvcc==13.0.* nvidia-nvvm==13.0.*)
  tile_try_cuda(${wheels}/nvidia/cu13)
  if(NOT TILE_PTXAS)
    message(FATAL_ERROR "${wheels} lacks cuda.h, libdevice or ptxas. Delete it, or set CUDA_HOME.")
  endif()
endif()
