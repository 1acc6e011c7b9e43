//===- Workloads.h - The examples on the simulator, against plain loops ---===//
#pragma once

#include <tile/tile.hpp>

namespace tilec::sim::test {

/// A row-major bf16 tensor, which starts on 16 bytes unless it is `skewed`.
struct Operand {
  Operand(std::vector<std::int64_t> shape, bool skewed, unsigned seed);

  float operator[](size_t index) const;
  tile::Tensor view() const { return {memory.data() + skewed, tile::bf16, shape}; }

  std::vector<std::int64_t> shape;
  bool skewed;
  std::vector<std::uint16_t> memory;
};

struct Workload {
  std::string file;
  tile::Settings definitions;
  std::vector<Operand> operands; ///< The last is the result.
  std::vector<float> expected;
  float tolerance;
  std::optional<size_t> overwritten; ///< The operand that is the very same view as the result.

  /// Why the module fails: the simulator's report, or the first wrong element. Empty if it passes.
  std::string judge(const tile::Module &module) const;
};

/// Skewed operands select the general variant.
Workload matmul(int m, int n, int k, bool skewed);
Workload attention(int heads, int queries, int keys, int width, bool causal, bool skewed);

} // namespace tilec::sim::test
