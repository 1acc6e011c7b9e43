add_subdirectory(manifest)
add_subdirectory(sim)
