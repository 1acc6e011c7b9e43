# tile_add_module(TARGET SOURCE [NAME name] [ARCH arch...] [DEFINE NAME=VALUE...] [OPTIONS flag...])
#
# Compiles SOURCE to the header `name.h`, which TARGET can then include. The name defaults to the
# source's stem. It is compiled again whenever the source, an import or tilec changes.

cmake_policy(VERSION 3.20...3.25)

function(tile_add_module target source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" NAME "ARCH;DEFINE;OPTIONS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tile_add_module does not take: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  if(NOT arg_NAME)
    cmake_path(GET source STEM LAST_ONLY arg_NAME)
  endif()
  list(TRANSFORM arg_ARCH PREPEND --arch=)
  list(TRANSFORM arg_DEFINE PREPEND -D)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}.modules)
  set(header ${folder}/${arg_NAME}.h)
  string(MAKE_C_IDENTIFIER ${target}_module_${arg_NAME} step)
  if(TARGET ${step})
    message(FATAL_ERROR "${target} has a module `${arg_NAME}` already; give this one a NAME.")
  endif()
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${header}
    COMMAND tile::tilec ${source} --header ${header} --depfile ${header}.d
            --depfile-format ninja ${arg_ARCH} ${arg_DEFINE} ${arg_OPTIONS}
    DEPENDS ${source} tile::tilec DEPFILE ${header}.d
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
  # A command's rule belongs to this folder, and the target may be another's.
  add_custom_target(${step} DEPENDS ${header})
  add_dependencies(${target} ${step})
  # With -I, `math.tile` would hide <math.h>.
  target_compile_options(${target} PRIVATE "-iquote${folder}")
  target_compile_features(${target} PRIVATE cxx_std_17)
endfunction()
