//===- Probe.h - Small kernels that run both on a GPU and on the simulator ===//
//
// `tile-sim-record` keeps what a GPU makes of each, and HardwareTest.cpp holds
// the simulator to the same bytes. See docs/simulator.md.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "runtime/driver/Driver.h"
#include "simulator/Fault.h"

#include <random>
#include <utility>

namespace tilec::sim::test {

using Bytes = std::vector<std::uint8_t>;

/// A kernel `probe` around `body`. It has `%in` and `%out` (global addresses), `%map` (a tensor
/// map's), `%t` (the thread), `%s` (shared memory, aligned to 1024), and spare registers `%p<8>`,
/// `%h<8>`, `%r<160>` and `%d<32>`. The body starts on line `firstBodyLine`.
std::string kernelAround(const std::string &body);
inline constexpr int firstBodyLine = 12;

struct Probe {
  std::string name, body;
  Bytes input;
  size_t outputBytes;
  std::uint32_t threads = 32;
  std::uint32_t sharedBytes = 40 * 1024;
  std::optional<driver::TensorMapSpec> map; ///< Its base is set at launch.
  bool mapsOutput = false;
  std::uint32_t blocks = 1, cluster = 1;
  bool dependentLaunch = false;
};

/// The two buffers are the driver's, and the output starts as zeros.
Status launch(driver::Driver &driver, const Probe &probe, driver::Address in, driver::Address out);

std::string toHex(const Bytes &bytes);

/// `%r0, %r1, ...` in braces.
std::string registerList(const std::string &stem, int first, int count);
/// Copies the input to shared memory, and makes it visible to every thread and proxy.
std::string stageInput(size_t bytes, int threads);

std::vector<Probe> conversionProbes();
std::vector<Probe> arithmeticProbes();
std::vector<Probe> matrixProbes();
std::vector<Probe> wgmmaProbes();
std::vector<Probe> tmaProbes();

/// Each family has a recording, `NAME.txt`, with a line for each probe: its name and its output.
inline const std::pair<const char *, std::vector<Probe> (*)()> families[] = {
    {"conversions", conversionProbes},
    {"arithmetic", arithmeticProbes},
    {"matrix", matrixProbes},
    {"wgmma", wgmmaProbes},
    {"tma", tmaProbes}};

} // namespace tilec::sim::test
