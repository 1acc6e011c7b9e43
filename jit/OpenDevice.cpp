//===- OpenDevice.cpp - Devices by name -----------------------------------===//
#include "jit/Open.h"
#include "runtime/core/HostDevice.h"
#include "runtime/core/Message.h"
#include "runtime/core/Printing.h"
#include "runtime/core/Targets.h"
#include "runtime/cuda/CudaDevice.h"
#include "simulator/Simulator.h"

namespace tilec::jit {
namespace {

using DevicePointer = std::shared_ptr<core::Device>;

class SimulatedDevice final : public core::HostDevice {
public:
  explicit SimulatedDevice(const std::string &remark, const sim::Options &options = {})
      : HostDevice("sim", "the simulator" + remark), simulator(options) {}

  driver::Driver *driver() override { return &simulator; }

  Status run(std::span<const core::Job> jobs, std::size_t workspaceBytes,
             driver::Stream stream) override {
    std::lock_guard lock(launching);
    totals = sim::namedValues({});
    launches = 0;
    workspace = workspaceBytes;
    for (const core::Job &job : jobs) {
      Status status = HostDevice::run({&job, 1}, workspaceBytes, stream);
      core::showPrinted(simulator.takeOutput());
      ++launches;
      auto total = totals.begin();
      for (auto [counter, value] : sim::namedValues(simulator.lastCounters()))
        total++->second += value;
      TILE_TRY(status);
    }
    return {};
  }

  Counters counters() const override {
    std::lock_guard lock(launching);
    Counters result;
    // The names are string literals.
    for (auto [counter, value] : totals)
      result.emplace_back(counter.data(),
                          value); // NOLINT(bugprone-suspicious-stringview-data-usage)
    result.emplace_back("kernel_launches", launches);
    result.emplace_back("workspace_bytes", workspace);
    return result;
  }

private:
  sim::Simulator simulator;
  mutable std::mutex launching; ///< The simulator keeps only the last kernel's output and counts.
  // Of the last call.
  std::vector<std::pair<std::string_view, std::uint64_t>> totals = sim::namedValues({});
  std::uint64_t launches = 0, workspace = 0;
};

DevicePointer openBest() {
  Expected<DevicePointer> gpu = cuda::openDevice(0);
  auto usable = gpu ? core::targetFor((*gpu)->driver()->properties()) : gpu.error();
  return usable ? *gpu : std::make_shared<SimulatedDevice>(", because " + usable.error().message);
}

} // namespace

Expected<std::shared_ptr<core::Device>> openDevice(std::string_view name) {
  if (name == "auto")
    return openBest();
  if (name == "sim")
    return DevicePointer(std::make_shared<SimulatedDevice>(""));
  if (constexpr std::string_view prefix = "sim:"; name.starts_with(prefix)) {
    Expected<const sm::Target *> target = core::targetNamed(name.substr(prefix.size()));
    TILE_TRY(target);
    return DevicePointer(std::make_shared<SimulatedDevice>(
        core::concat(", as ", (*target)->name),
        sim::Options{.computeCapability = (*target)->capability,
                     .sharedBytesPerBlock = int((*target)->sharedBytes)}));
  }
  if (name == "interp")
    return DevicePointer(std::make_shared<core::HostDevice>("interp", "the interpreter"));
  if (std::optional<int> ordinal = cuda::ordinalIn(name))
    return cuda::openDevice(*ordinal);
  return core::wrongArgument(
      "there is no device `", name,
      "`; there are `auto`, `cuda`, `cuda:N`, `sim`, `sim:ARCH` and `interp`");
}

} // namespace tilec::jit
