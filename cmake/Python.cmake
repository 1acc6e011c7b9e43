# A Python environment in the build folder, for the tests, the linters and NVIDIA's wheels.

set(TILE_VENV ${PROJECT_BINARY_DIR}/venv)
set(TILE_PYTHON ${TILE_VENV}/bin/python)

# Installs the packages that follow, unless the file `evidence` shows that they are there.
function(tile_pip_install evidence)
  if(EXISTS ${evidence})
    return()
  endif()
  if(NOT EXISTS ${TILE_VENV}/bin/pip)
    find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
    execute_process(COMMAND ${Python3_EXECUTABLE} -m venv ${TILE_VENV} COMMAND_ERROR_IS_FATAL ANY)
  endif()
  list(JOIN ARGN " " words)
  message(STATUS "Installing into the build folder: pip install ${words}")
  execute_process(COMMAND ${TILE_PYTHON} -m pip install --quiet --disable-pip-version-check ${ARGN}
                  COMMAND_ERROR_IS_FATAL ANY)
endfunction()
