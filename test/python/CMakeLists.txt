# The wheel needs Python 3.12, which is sought among pyenv's versions too. Python_EXECUTABLE names another.
set(pyenv $ENV{PYENV_ROOT} $ENV{HOME}/.pyenv)
list(TRANSFORM pyenv APPEND /versions/3.1[2-9].*[0-9]/bin)
file(GLOB pyenv ${pyenv})
function(is_new_enough result python)
  execute_process(COMMAND ${python} -c "import sys; assert sys.version_info >= (3, 12)"
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(Python_EXECUTABLE NAMES python3 python3.12 python3.13 python3.14 PATHS ${pyenv}
             VALIDATOR is_new_enough)
if(Python_EXECUTABLE)
  find_package(Python 3.12 COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
  message(WARNING "The wheel is not tested, for want of Python 3.12 or later with its headers.")
  add_test(NAME python.wheel COMMAND sh -c "echo 'There is no Python 3.12.'; exit 77")
  set_tests_properties(python.wheel PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

add_test(NAME python.wheel COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/check_wheel.py
         --build ${PROJECT_BINARY_DIR} --mock-driver $<TARGET_FILE:TileMockCuda>
         --frameworks ${PROJECT_BINARY_DIR}/frameworks)

# The extension's sources are compiled here too, for the project's warnings and for clang-tidy.
set(packages ${CMAKE_CURRENT_BINARY_DIR}/packages)
tile_pip_install(${packages}/nanobind --no-deps --target ${packages} nanobind==3.1.*)
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/src/*.cpp)
add_library(TilePythonChecked OBJECT ${sources})
target_compile_definitions(TilePythonChecked PRIVATE Py_LIMITED_API=0x030C0000)
target_compile_options(TilePythonChecked PRIVATE -O0)
target_include_directories(TilePythonChecked PRIVATE ${PROJECT_SOURCE_DIR}/api/include)
target_include_directories(TilePythonChecked SYSTEM PRIVATE ${Python_INCLUDE_DIRS}
                           ${packages}/nanobind/include)
