# ctest reads this before any test. No test may touch the user's cache; one that wants a cache names
# its own. CMake cannot set a variable to nothing, so this names a folder that cannot exist.
set(ENV{TILE_CACHE_DIR} /dev/null)
# NumPy's threads would spin between the references' products, on the cores of other tests.
set(ENV{OPENBLAS_NUM_THREADS} 1)
