foreach(program embed demo)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE tile::tile)
endforeach()

# This also keeps tile.hpp to C++17.
set_target_properties(embed PROPERTIES CXX_STANDARD 17)

add_subdirectory(common)
add_subdirectory(gpt2)
add_subdirectory(llama)
add_subdirectory(train)
