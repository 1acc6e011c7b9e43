# Finds CUDA's three pieces: TILE_CUDA_INCLUDE (cuda.h), TILE_LIBDEVICE and TILE_PTXAS.
set(roots $ENV{CUDA_HOME} /usr/local/cuda)
find_path(TILE_CUDA_INCLUDE cuda.h HINTS ${roots} PATH_SUFFIXES include REQUIRED)
find_file(TILE_LIBDEVICE libdevice.10.bc HINTS ${roots} PATH_SUFFIXES nvvm/libdevice REQUIRED)
find_program(TILE_PTXAS ptxas HINTS ${roots} PATH_SUFFIXES bin REQUIRED)
