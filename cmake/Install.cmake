# What `cmake --install` and `cpack` give. Every path in it is relative, so the folder can be moved.
# The component `compiler` is tilec, libtile.so and their notices; `development` is the rest.

include(CMakePackageConfigHelpers)

set_target_properties(tilec PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS tilec EXPORT Tile RUNTIME DESTINATION bin COMPONENT compiler)
install(TARGETS tile EXPORT Tile
        LIBRARY DESTINATION lib COMPONENT compiler NAMELINK_COMPONENT development)
if(TILE_ANTLR_LIBRARY MATCHES "\\.so$") # It travels in a folder that only libtile.so searches.
  set_target_properties(tile PROPERTIES INSTALL_RPATH $ORIGIN/tile)
  file(REAL_PATH ${TILE_ANTLR_LIBRARY} antlr)
  install(FILES ${antlr} DESTINATION lib/tile COMPONENT compiler)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
install(TARGETS tile_runtime tile_runtime_static EXPORT Tile DESTINATION lib)
install(DIRECTORY api/include/tile DESTINATION include)
install(EXPORT Tile NAMESPACE tile:: FILE TileTargets.cmake DESTINATION lib/cmake/Tile)
write_basic_package_version_file(TileConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/package/TileConfig.cmake cmake/package/TileAddModule.cmake
              ${PROJECT_BINARY_DIR}/TileConfigVersion.cmake DESTINATION lib/cmake/Tile)

function(tile_pkg_config name library description)
  configure_file(cmake/package/tile.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endfunction()
tile_pkg_config(tile tile "Compiles and runs Tile programs")
tile_pkg_config(tile-runtime tile_runtime "Runs compiled Tile modules on a GPU")

# Installs the first file that one of the patterns finds. A package without it is refused.
function(tile_notice name)
  string(TOUPPER TILE_NOTICE_${name} variable)
  foreach(pattern ${${variable}} ${ARGN})
    file(GLOB found ${pattern})
    if(found)
      list(GET found 0 found)
      file(REAL_PATH ${found} found)
      install(FILES ${found} DESTINATION share/doc/tile/licenses RENAME ${name}.txt
              COMPONENT compiler)
      return()
    endif()
  endforeach()
  install(CODE "message(FATAL_ERROR \"Set ${variable} to the licence notice of ${name}.\")"
          COMPONENT compiler)
endfunction()
tile_notice(llvm /usr/share/doc/llvm-22-dev/copyright /usr/share/licenses/llvm*/LICENSE*)
tile_notice(antlr /usr/share/doc/libantlr4-runtime-dev/copyright /usr/share/licenses/antlr4*/LICENSE*)
tile_notice(zstd /usr/share/doc/libzstd-dev/copyright /usr/share/licenses/*zstd/LICENSE*)
tile_notice(json /usr/share/doc/nlohmann-json3-dev/copyright /usr/share/licenses/*json*/LICENSE*)
tile_notice(apache /usr/share/common-licenses/Apache-2.0 /usr/share/licenses/spdx/Apache-2.0*)
if(TILE_NOTICE_LIBSTDCXX) # Set by a toolchain that links it in.
  tile_notice(libstdcxx)
endif()
cmake_path(GET TILE_CUDA_INCLUDE PARENT_PATH cuda)
tile_notice(libdevice ${cuda}/EULA.txt ${cuda}/dist-info/nvidia_nvvm-*/licenses/License.txt
            ${cuda}/../../nvidia_nvvm-*/licenses/License.txt)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME tile-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
include(CPack)
