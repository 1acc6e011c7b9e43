find_package(GTest REQUIRED)
tile_pip_install(${TILE_VENV}/bin/lit "lit>=18" "numpy>=2")
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/Environment.cmake)

# lit runs every .tile, .mlir and .test file: `venv/bin/lit -v test/FOLDER` in the build folder.
cmake_path(GET TILE_PTXAS PARENT_PATH ptxas_folder)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${TILE_VENV}/bin/lit --succinct --verbose --no-progress-bar
                          ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB_RECURSE lists CONFIGURE_DEPENDS */CMakeLists.txt)
list(FILTER lists EXCLUDE REGEX "/package/project/CMakeLists.txt$")
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  if(NOT folder STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    add_subdirectory(${folder})
  endif()
endforeach()
