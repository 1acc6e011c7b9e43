//===- Workloads.cpp - The examples on the simulator, against plain loops -===//
#include "test/simulator/mutation/Workloads.h"

#include "simulator/Fault.h"

#include <bit>
#include <cmath>
#include <random>

namespace tilec::sim::test {

Operand::Operand(std::vector<std::int64_t> extents, bool skewed, unsigned seed)
    : shape(std::move(extents)), skewed(skewed) {
  size_t size = 1;
  for (std::int64_t extent : shape)
    size *= extent;
  memory.resize(size + skewed);
  std::mt19937 random(seed);
  for (std::uint16_t &bits : memory)
    bits = std::bit_cast<std::uint32_t>(float(random() % 129) / 32 - 2) >> 16;
}

float Operand::operator[](size_t index) const {
  return std::bit_cast<float>(std::uint32_t(memory[index + skewed]) << 16);
}

std::string Workload::judge(const tile::Module &module) const {
  Operand result = overwritten ? operands[*overwritten] : operands.back();
  std::vector<tile::Tensor> views;
  views.reserve(operands.size());
  for (const Operand &operand : operands)
    views.push_back((&operand == &operands.back() ? result : operand).view());
  if (overwritten)
    views[*overwritten] = result.view();
  tile::Stream stream = tile::Stream::create(tile::Device::open("sim").value()).value();
  tile::Result<void> done =
      module.entry().value()(stream, tile::Arguments(views.begin(), views.end()));
  if (!done)
    return done.error().message();
  for (size_t i = 0; i < expected.size(); ++i)
    if (!(std::abs(result[i] - expected[i]) <= tolerance + std::abs(expected[i]) / 128))
      return text("wrong result at element ", i);
  return "";
}

Workload matmul(int m, int n, int k, bool skewed) {
  Operand a({m, k}, skewed, 1), b({k, n}, skewed, 2), c({m, n}, skewed, 3);
  std::vector<float> expected(size_t(m) * n);
  for (int row = 0; row < m; ++row)
    for (int i = 0; i < k; ++i)
      for (int column = 0; column < n; ++column)
        expected[row * n + column] += a[row * k + i] * b[i * n + column];
  return {"matmul.tile", {}, {a, b, c}, expected, 1e-3};
}

Workload attention(int heads, int queries, int keys, int width, bool causal, bool skewed) {
  Operand q({1, heads, queries, width}, skewed, 1), k({1, heads, keys, width}, skewed, 2);
  Operand v({1, heads, keys, width}, skewed, 3), o({1, heads, queries, width}, skewed, 4);
  std::vector<float> expected(size_t(heads) * queries * width);
  for (int row = 0; row < heads * queries; ++row) {
    float total = 0;
    for (int key = 0; key < keys && (!causal || key <= row % queries); ++key) {
      int from = (row / queries * keys + key) * width;
      float score = 0;
      for (int i = 0; i < width; ++i)
        score += q[row * width + i] * k[from + i];
      float weight = std::exp(score / std::sqrt(float(width)));
      total += weight;
      for (int i = 0; i < width; ++i)
        expected[row * width + i] += weight * v[from + i];
    }
    for (int i = 0; i < width; ++i)
      expected[row * width + i] /= total;
  }
  return {"attn.tile", {{"D", width}, {"CAUSAL", causal}}, {q, k, v, o}, expected, 1e-2};
}

} // namespace tilec::sim::test
