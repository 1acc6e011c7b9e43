// Compiles attn.tile just in time, runs it, and checks the result.
//
//   embed examples/attn.tile [auto|cuda|sim|interp]
#include <tile/tile.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <random>

namespace {

constexpr int heads = 2, length = 200, depth = 64;
using Bf16s = std::vector<std::uint16_t>;

// A bf16 is the upper half of a float.
double widen(std::uint16_t half) {
  std::uint32_t bits = std::uint32_t{half} << 16;
  float value = 0;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

Bf16s randomBf16s(unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  Bf16s halves(heads * length * depth);
  for (std::uint16_t &half : halves) {
    float value = normal(random);
    std::uint32_t bits = 0;
    std::memcpy(&bits, &value, sizeof(bits));
    half = bits >> 16;
  }
  return halves;
}

// How far `o` is from causal attention in double precision.
double largestError(const Bf16s &q, const Bf16s &k, const Bf16s &v, const Bf16s &o) {
  double largest = 0;
  for (int query = 0; query < heads * length; ++query) {
    std::vector<double> sums(depth);
    double total = 0;
    for (int key = query - query % length; key <= query; ++key) {
      double score = 0;
      for (int d = 0; d < depth; ++d)
        score += widen(q[query * depth + d]) * widen(k[key * depth + d]);
      double weight = std::exp(score / std::sqrt(depth));
      total += weight;
      for (int d = 0; d < depth; ++d)
        sums[d] += weight * widen(v[key * depth + d]);
    }
    for (int d = 0; d < depth; ++d) {
      double error = std::abs(widen(o[query * depth + d]) - sums[d] / total);
      largest = std::isnan(error) ? error : std::max(largest, error);
    }
  }
  return largest;
}

} // namespace

int main(int count, char **words) try {
  tile::Module module = tile::Module::open(count > 1 ? words[1] : "examples/attn.tile").value();
  tile::Entry attention = module.entry("attention", {{"CAUSAL", true}}).value();
  tile::Device device = tile::Device::open(count > 2 ? words[2] : "auto").value();
  tile::Stream stream = tile::Stream::create(device).value();

  Bf16s q = randomBf16s(1), k = randomBf16s(2), v = randomBf16s(3), o(q.size());
  std::size_t bytes = q.size() * sizeof(q[0]);
  std::vector<tile::Buffer> buffers;
  auto upload = [&](const Bf16s &data) {
    buffers.push_back(tile::Buffer::create(device, bytes).value());
    buffers.back().write(data.data(), bytes).value();
    return tile::Tensor(buffers.back().data(), tile::bf16, {1, heads, length, depth});
  };
  tile::Tensor qView = upload(q), kView = upload(k), vView = upload(v), oView = upload(o);

  // The first call compiles, taking `T` and `D` from the arguments.
  attention(stream, qView, kView, vView, oView).value();
  buffers.back().read(o.data(), bytes).value();

  double error = largestError(q, k, v, o);
  std::cout << "Ran attention on " << device.description() << ".\nLargest error: " << error << "\n";
  return error < 0.02 ? 0 : 1;
} catch (const std::exception &error) {
  std::cerr << error.what() << "\n";
  return 1;
}
