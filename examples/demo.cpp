// Compiles and runs matmul, softmax and attention, and prints each one's error and time.
//
//   demo examples [auto|cuda|sim|interp]
#include <tile/tile.hpp>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>

namespace {

using Shape = std::vector<std::int64_t>;
using Row = std::vector<double>;

/// Random bf16 values, on the device and on the host.
class Matrix {
public:
  Matrix(const tile::Device &device, const Shape &shape)
      : columns(shape.back()),
        rows(std::reduce(shape.begin(), shape.end() - 1, 1L, std::multiplies())),
        halves(rows * columns), buffer(tile::Buffer::create(device, 2 * halves.size()).value()),
        view(buffer.data(), tile::bf16, shape) {
    static std::minstd_rand random; // NOLINT(bugprone-random-generator-seed): runs should agree.
    std::uniform_real_distribution<float> uniform(-2, 2);
    for (std::uint16_t &half : halves)
      half = std::bit_cast<std::uint32_t>(uniform(random)) >> 16;
    buffer.write(halves.data(), 2 * halves.size()).value();
  }

  void download() { buffer.read(halves.data(), 2 * halves.size()).value(); }
  double at(std::int64_t row, std::int64_t column) const {
    return std::bit_cast<float>(std::uint32_t{halves[row * columns + column]} << 16);
  }
  Row row(std::int64_t index) const {
    Row values(columns);
    for (std::int64_t column = 0; column < columns; ++column)
      values[column] = at(index, column);
    return values;
  }
  /// The sum of the rows from `first` on, each times its weight.
  Row combine(const Row &weights, std::int64_t first = 0) const {
    Row sums(columns);
    for (std::int64_t i = 0; i < std::ssize(weights); ++i)
      for (std::int64_t column = 0; column < columns; ++column)
        sums[column] += weights[i] * at(first + i, column);
    return sums;
  }

  const std::int64_t columns, rows; ///< Every axis but the last counts towards the rows.
  std::vector<std::uint16_t> halves;
  tile::Buffer buffer;
  tile::Tensor view;
};

Row softmax(Row values) {
  double top = std::ranges::max(values), total = 0;
  for (double &value : values)
    total += value = std::exp(value - top);
  for (double &value : values)
    value /= total;
  return values;
}

/// The root of the summed squared error over that of the reference, on about 64 rows.
double relativeError(const Matrix &result, const std::function<Row(std::int64_t)> &reference) {
  double error = 0, size = 0;
  for (std::int64_t row = result.rows - 1; row >= 0; row -= result.rows / 64 + 1) {
    Row expected = reference(row);
    for (std::int64_t column = 0; column < result.columns; ++column) {
      error += std::pow(result.at(row, column) - expected[column], 2);
      size += std::pow(expected[column], 2);
    }
  }
  return std::sqrt(error / size);
}

struct Demo {
  void matmul() {
    std::int64_t n = onGpu ? 4096 : 256;
    Matrix a(device, {n, n}), b(device, {n, n}), c(device, {n, n});
    show("matmul", {a.view, b.view, c.view}, c, 2.0 * n * n * n, "TFLOP/s",
         [&](std::int64_t row) { return b.combine(a.row(row)); });
  }

  void rowSoftmax() {
    Shape shape = onGpu ? Shape{16384, 4096} : Shape{64, 1024};
    Matrix x(device, shape), y(device, shape);
    show("softmax", {x.view, y.view}, y, 4.0 * x.rows * x.columns, "TB/s",
         [&](std::int64_t row) { return softmax(x.row(row)); });
  }

  void attention() {
    Shape shape = onGpu ? Shape{2, 16, 4096, 128} : Shape{1, 2, 256, 64};
    std::int64_t length = shape[2];
    Matrix q(device, shape), k(device, shape), v(device, shape), o(device, shape);
    show("attn", {q.view, k.view, v.view, o.view}, o, 4.0 * q.rows * q.columns * length, "TFLOP/s",
         [&](std::int64_t row) {
           std::int64_t first = row - row % length;
           Row scores(length);
           for (std::int64_t key = 0; key < length; ++key)
             for (std::int64_t d = 0; d < q.columns; ++d)
               scores[key] += q.at(row, d) * k.at(first + key, d) / std::sqrt(q.columns);
           return v.combine(softmax(scores), first);
         });
  }

  void show(const std::string &name, const tile::Arguments &arguments, Matrix &result, double work,
            const char *unit, const std::function<Row(std::int64_t)> &reference) {
    auto start = std::chrono::steady_clock::now();
    tile::Entry entry = tile::Module::open(folder + "/" + name + ".tile").value().entry().value();
    tile::Plan plan = entry.prepare(device, arguments).value();
    std::chrono::duration<double> compiling = std::chrono::steady_clock::now() - start;

    Row times(onGpu ? 20 : 1);
    for (double &time : times)
      time = stream.time([&] { return plan.launch(stream, nullptr, arguments); }).value();
    double milliseconds = std::ranges::min(times);
    result.download();
    double error = relativeError(result, reference);
    right &= error < 0.01;

    std::string shape;
    for (std::int64_t extent : result.view.shape)
      shape += (shape.empty() ? "" : "x") + std::to_string(extent);
    std::printf("%-8s %-14s error %.1e   compiled in %.2f s   ran in %.3f ms", name.c_str(),
                shape.c_str(), error, compiling.count(), milliseconds);
    if (onGpu)
      std::printf("   %.3g %s", work / milliseconds / 1e9, unit);
    std::puts(error < 0.01 ? "" : "   WRONG");
  }

  std::string folder;
  tile::Device device;
  tile::Stream stream = tile::Stream::create(device).value();
  bool onGpu = device.name().starts_with("cuda");
  bool right = true;
};

} // namespace

int main(int count, char **words) try {
  Demo demo{count > 1 ? words[1] : "examples",
            tile::Device::open(count > 2 ? words[2] : "auto").value()};
  std::printf(
      "Running on %s.\nThe data is bf16, and errors are relative to a float64 reference.\n\n",
      demo.device.description().c_str());
  demo.matmul();
  demo.rowSoftmax();
  demo.attention();
  return demo.right ? 0 : 1;
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
