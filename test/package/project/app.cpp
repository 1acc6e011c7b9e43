// Runs attention from a generated header on the device that is named, and checks it.
#include "model.h"

#include <cmath>
#include <iostream>

namespace {

using Floats = std::vector<float>;
constexpr std::int64_t queries = 37, keys = 51, depth = 16;

Floats wave(std::int64_t rows, float frequency) {
  Floats values(rows * depth);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = std::sin(frequency * static_cast<float>(i));
  return values;
}

tile::Array upload(const tile::Device &device, const Floats &values) {
  tile::Buffer buffer = tile::Buffer::create(device, 4 * values.size()).value();
  buffer.write(values.data(), 4 * values.size()).value();
  return {{nullptr, tile::f32, {static_cast<std::int64_t>(values.size()) / depth, depth}}, buffer};
}

double worstError(const Floats &q, const Floats &k, const Floats &v, const Floats &o) {
  double worst = 0;
  for (std::int64_t at = 0; at < queries * depth; ++at) {
    double total = 0, sum = 0;
    for (std::int64_t key = 0; key < keys; ++key) {
      double score = 0;
      for (std::int64_t d = 0; d < depth; ++d)
        score += q[at / depth * depth + d] * k[key * depth + d];
      total += std::exp(score / std::sqrt(depth));
      sum += std::exp(score / std::sqrt(depth)) * v[key * depth + at % depth];
    }
    double error = std::abs(sum / total - o[at]);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

} // namespace

int main(int count, char **words) try {
  tile::Device device = tile::Device::open(count > 1 ? words[1] : "auto").value();
  tile::Stream stream = tile::Stream::create(device).value();
  Floats q = wave(queries, 0.7F), k = wave(keys, 0.9F), v = wave(keys, 0.01F), o(q.size());
  std::array inputs{upload(device, q), upload(device, k), upload(device, v)};
  tile::Array result = upload(device, o);
  tile::modules::model::attention(stream, inputs[0], inputs[1], inputs[2], result).value();
  result.buffer.read(o.data(), 4 * o.size()).value();
  std::cout << device.description() << ": " << (worstError(q, k, v, o) < 2e-3 ? "right" : "wrong");
  return 0;
} catch (const tile::Error &error) {
  std::cout << error.message();
  return 1;
}
