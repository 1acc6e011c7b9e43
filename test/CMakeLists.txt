find_package(GTest REQUIRED)
tile_pip_install(${TILE_VENV}/bin/lit "lit>=18" "numpy>=2")
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/Environment.cmake)

# lit runs every .tile, .mlir and .test file: `venv/bin/lit -v test/FOLDER` in the build folder.
cmake_path(GET TILE_PTXAS PARENT_PATH ptxas_folder)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${TILE_VENV}/bin/lit --succinct --verbose --no-progress-bar
                          ${CMAKE_CURRENT_BINARY_DIR})

# Runs the calling folder's `script`.py on the simulator, and on a GPU if there is one.
function(add_device_tests group script)
  foreach(device sim cuda)
    set(name ${group}.${script}.${device})
    add_test(NAME ${name} COMMAND ${TILE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}.py
                                  --build ${PROJECT_BINARY_DIR} --device ${device})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

file(GLOB_RECURSE lists CONFIGURE_DEPENDS */CMakeLists.txt)
list(FILTER lists EXCLUDE REGEX "/package/project/CMakeLists.txt$")
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  if(NOT folder STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    add_subdirectory(${folder})
  endif()
endforeach()
