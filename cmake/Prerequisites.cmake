# Says all that an install from source lacks, before anything is built. CMake's own searches would
# stop at the first.

set(missing "")

# Notes Debian's `package` unless the command find_`kind` finds `name`. Its options may follow.
function(tile_need package kind name)
  cmake_language(CALL find_${kind} found ${name} ${ARGN} NO_CACHE)
  if(NOT found)
    set(missing ${missing} ${package} PARENT_SCOPE)
    set(report "${report}  ${name} (${package})\n" PARENT_SCOPE)
  endif()
endfunction()

execute_process(COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('include'))"
                OUTPUT_VARIABLE python_headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
tile_need(python3-dev file Python.h PATHS ${python_headers} NO_DEFAULT_PATH)
tile_need(g++ program c++)

if(NOT TILE_BUILD)
  find_program(LLVM_CONFIG llvm-config-22)
  execute_process(COMMAND ${LLVM_CONFIG} --prefix OUTPUT_VARIABLE llvm OUTPUT_STRIP_TRAILING_WHITESPACE)
  tile_need(clang-22 program clang++-22)
  tile_need(lld-22 program ld.lld HINTS ${llvm}/bin)
  tile_need(llvm-22-dev file llvm/IR/Module.h PATHS ${llvm}/include NO_DEFAULT_PATH)
  tile_need(libmlir-22-dev file mlir/IR/Builders.h PATHS ${llvm}/include NO_DEFAULT_PATH)
  tile_need(mlir-22-tools program mlir-tblgen PATHS ${llvm}/bin NO_DEFAULT_PATH)
  tile_need(antlr4 program antlr4)
  tile_need(libantlr4-runtime-dev file antlr4-runtime/antlr4-runtime.h)
  tile_need(nlohmann-json3-dev file nlohmann/json.hpp)
  tile_need(libzstd-dev file zstd.h)
  tile_need(zlib1g-dev file zlib.h)
  tile_need(ninja-build program ninja)
endif()

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "Building Tile from source needs these, which were not found:\n${report}"
          "On Debian 12, this installs them:\n  sudo apt-get install ${missing}\n"
          "Tile's manylinux wheels need none of them.")
endif()
