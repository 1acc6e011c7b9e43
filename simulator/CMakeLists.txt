tile_glob_sources(sources)
add_library(TileSim STATIC ${sources})
# The simulator is too slow to use without optimisation, and its rounding must not vary by host.
target_compile_options(TileSim PRIVATE -O2 -ffp-contract=off)
target_precompile_headers(TileSim PRIVATE <algorithm> <cmath> <deque> <functional> <map> <memory>
  <optional> <span> <stdexcept> <string> <unordered_map> <variant> <vector>)
