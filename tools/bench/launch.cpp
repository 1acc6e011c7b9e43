//===- launch.cpp - The host's time to launch a plan ----------------------===//
//
// overhead.py builds and runs this. The peer is `cuLaunchKernel` of a kernel
// that does nothing. A batch fits the driver's queue, so no launch waits.
//
//===----------------------------------------------------------------------===//
#include <tile/tile.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <dlfcn.h>
#include <functional>
#include <stdexcept>

namespace {

constexpr const char *emptyKernel = R"(.version 7.0
.target sm_80
.address_size 64
.visible .entry empty(.param .u64 a, .param .u64 b, .param .u64 c) { ret; }
)";

/// A function of the driver, which needs no CUDA header. Call it with exactly its types.
template <typename... Each>
auto driverFunction(const char *name) {
  auto function = reinterpret_cast<int (*)(Each...)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
  return [=](Each... arguments) {
    if (!function || function(arguments...) != 0)
      throw std::runtime_error(std::string(name) + " failed");
  };
}

template <typename... Each>
void callDriver(const char *name, Each... arguments) {
  driverFunction<Each...>(name)(arguments...);
}

std::function<void()> bareLaunch(const tile::Stream &stream) {
  void *context = nullptr, *library = nullptr, *kernel = nullptr, *function = nullptr;
  callDriver("cuDevicePrimaryCtxRetain", &context, 0);
  callDriver("cuCtxPushCurrent_v2", context);
  callDriver("cuLibraryLoadData", &library, emptyKernel, nullptr, nullptr, 0U, nullptr, nullptr,
             0U);
  callDriver("cuLibraryGetKernel", &kernel, library, "empty");
  callDriver("cuKernelGetFunction", &function, kernel);
  using U = unsigned;
  auto launch =
      driverFunction<void *, U, U, U, U, U, U, U, void *, void **, void **>("cuLaunchKernel");
  return [=, native = stream.native()] {
    std::uint64_t word = 0;
    std::array<void *, 3> parameters{&word, &word, &word};
    launch(function, 1, 1, 1, 32, 1, 1, 0, native, parameters.data(), nullptr);
  };
}

/// The median microseconds of each, in alternating batches.
std::vector<double> race(const tile::Stream &stream, int batch,
                         const std::vector<std::function<void()>> &launches) {
  std::vector<std::vector<double>> times(launches.size());
  for (int round = 0; round < std::min(batch, 51); ++round)
    for (std::size_t i = 0; i < launches.size(); ++i) {
      auto start = std::chrono::steady_clock::now();
      for (int count = 0; count < batch; ++count)
        launches[i]();
      std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
      times[i].push_back(elapsed.count() / batch);
      stream.wait().value();
    }
  std::vector<double> medians;
  for (std::vector<double> &each : times) {
    std::sort(each.begin(), each.end());
    medians.push_back(each[each.size() / 2]);
  }
  return medians;
}

} // namespace

int main(int count, char **words) try {
  if (count != 3)
    throw std::runtime_error("usage: launch REPOSITORY BATCH");
  tile::Device device = tile::Device::open("cuda").value();
  tile::Stream stream = tile::Stream::create(device).value();
  std::function<void()> bare = bareLaunch(stream);
  constexpr std::size_t bytes = 1 << 20, places = 1024;
  tile::Buffer input = tile::Buffer::create(device, bytes).value();
  tile::Buffer output = tile::Buffer::create(device, bytes).value();

  auto measure = [&](const char *path, const char *name, tile::Type type,
                     const std::vector<std::int64_t> &shape, auto... repeat) {
    tile::Entry entry =
        tile::Module::open(words[1] + std::string(path)).value().entry(name).value();
    tile::Tensor x(input.data(), type, shape), y(output.data(), type, shape);
    tile::Plan plan = entry.prepare(device, (void(repeat), x)..., y).value();
    tile::Buffer buffer = tile::Buffer::create(device, plan.workspaceBytes()).value();
    void *workspace = buffer.data();
    auto launch = [&] { plan.launch(stream, workspace, (void(repeat), x)..., y).value(); };
    std::size_t turn = 0;
    auto launchElsewhere = [&, from = static_cast<char *>(x.data),
                            to = static_cast<char *>(y.data)] {
      std::size_t offset = 256 * (++turn % places);
      x.data = from + offset;
      y.data = to + offset;
      launch();
    };
    auto times = race(stream, std::stoi(words[2]), {bare, launch, launchElsewhere});
    std::printf(
        "%-26s %-10s bare %.2f us, plan %.2f us (%.2f x), at new addresses %.2f us (%.2f x)\n",
        path + 1, name, times[0], times[1], times[1] / times[0], times[2], times[2] / times[0]);
  };
  measure("/examples/vector_add.tile", "", tile::f32, {1024}, 1, 2);
  measure("/examples/matmul.tile", "", tile::bf16, {64, 64}, 1, 2);
  measure("/tools/bench/formulas.tile", "matmul", tile::bf16, {64, 64}, 1, 2);
  measure("/examples/attn.tile", "", tile::bf16, {1, 1, 128, 128}, 1, 2, 3);
  measure("/tools/bench/formulas.tile", "attention", tile::bf16, {1, 1, 128, 128}, 1, 2, 3);
  std::puts("The goal for a plan is 1.3 x.");
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
