// Runs the blocks of docs/embedding.md, each with what it takes for granted.
#include <fstream>
#include <iostream>
#include <tile/tile.hpp>

int main() {
  tile::Device device = tile::Device::open("sim").value();
  tile::Stream stream = tile::Stream::create(device).value();
  std::int64_t batch = 1, heads = 2, length = 20, rows = 3;
  std::vector<char> zeros(batch * heads * length * 128 * 2);
  const void *host = zeros.data();
  std::size_t bytes = zeros.size();
  auto make = [&](std::int64_t depth) {
    auto array = tile::Array::create(device, tile::bf16, {batch, heads, length, depth}).value();
    array.buffer.write(host, bytes * depth / 128).value();
    return array;
  };
  tile::Array queries = make(128), k = make(128), v = make(128), o = make(128);
  void *qPointer = queries.data;

#include "0.inc"
  attention(stream, q, k, v, o).value();
  {
    tile::Entry attention = tile::Module::open("examples/attention.tile").value().entry().value();
#include "1.inc"
  }
  {
    tile::Array q = make(64), k = make(64), v = make(64), o = make(64);
#include "2.inc"
  }
#include "3.inc"
#include "4.inc"
  {
#include "5.inc"
  }

  std::string header =
      R"({"lm_head.weight":{"dtype":"F32","shape":[2,64],"data_offsets":[0,512]}})";
  std::uint64_t size = header.size();
  (std::ofstream("model.safetensors").write(reinterpret_cast<const char *>(&size), 8) << header)
      .write(zeros.data(), 512);
  const char *source = "func linear(x: bf16[M, K], w: bf16[N, K]) -> f32[M, N]: return x @ w.T";
  tile::Entry linear = tile::Module::fromSource(source).value().entry().value();
  tile::Tensor x(queries.data, tile::bf16, {rows, 64});
#include "6.inc"
}
