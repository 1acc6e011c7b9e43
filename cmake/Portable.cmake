# The toolchain of `tools/dev package`: the usual clang, against glibc 2.28 and the other libraries
# that tools/package/toolchain.py installs.

cmake_path(SET tools NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build-portable/tools)
set(libraries ${tools}/libraries)

set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_C_COMPILER_TARGET x86_64-conda-linux-gnu)
set(CMAKE_CXX_COMPILER_TARGET x86_64-conda-linux-gnu)
set(CMAKE_SYSROOT ${libraries}/x86_64-conda-linux-gnu/sysroot)
list(APPEND CMAKE_PREFIX_PATH ${libraries})
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SKBUILD)

# The linker takes GCC 14's C++ library, which conda-forge's LLVM needs. The headers are older.
set(link "-fuse-ld=lld -pthread --gcc-toolchain=${libraries} -L${libraries}/lib")
if(SKBUILD)
  # The extension must share the process's C++ library, to set PyTorch's handler of std::terminate.
  # GCC 10's headers are the last that ask no more of it than manylinux_2_28 has.
  set(headers ${tools}/gcc10)
else()
  # libtile_runtime.a takes the user's C++ library, and with these headers GCC 11's is enough.
  set(headers ${tools}/gcc12)
  # An old libgcc_s lacks the conversions of 16-bit floats, so the archive comes before it.
  string(APPEND link " -static-libstdc++ -lgcc")
  set(TILE_NOTICE_LIBSTDCXX ${libraries}/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION)
  set(LLVM_CONFIG ${libraries}/bin/llvm-config CACHE FILEPATH "")
  set(TILE_ANTLR_LIBRARY ${libraries}/lib/libantlr4-runtime.a CACHE FILEPATH "")
endif()
foreach(language C CXX)
  set(CMAKE_${language}_FLAGS_INIT --gcc-toolchain=${headers})
endforeach()
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT ${link})
endforeach()
