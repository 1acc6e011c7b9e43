//===- Simulator.h - Runs and checks PTX without a GPU --------------------===//
//
// Global memory is host memory: an address is a host pointer, and a launch's
// regions say which of them the kernel may touch. Launches are synchronous,
// and a fault comes back as an error of code `Device`, or `Program` for a failed
// assertion. See docs/simulator.md.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "runtime/driver/Driver.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tilec::sim {

/// What one launch did.
struct Counters {
  std::uint64_t globalLoadBytes = 0, globalStoreBytes = 0;
  /// The 32-byte sectors that each warp's access, or each row of a bulk copy, touched.
  std::uint64_t globalLoadSectors = 0, globalStoreSectors = 0;
  std::uint64_t sharedAccesses = 0;  ///< Loads, stores and atomics of a warp.
  std::uint64_t bankConflicts = 0;   ///< The extra passes that those took.
  std::uint64_t tensorCoreFlops = 0; ///< Two for each multiply-add.
  std::uint64_t bulkCopies = 0;      ///< TMA loads and stores.
  std::uint64_t asyncLoadBytes = 0;  ///< Of shared memory, that TMA and `cp.async` fill.
  std::uint64_t atomics = 0;         ///< Of a thread.
  std::uint64_t barriers = 0;        ///< Arrivals of a warp at a named or cluster barrier.
  std::uint64_t instructions = 0;    ///< Of a warp, of any kind.
};

/// Every counter, under a name like `global_load_bytes`.
std::vector<std::pair<std::string_view, std::uint64_t>> namedValues(const Counters &counters);

/// The value of `TILE_SIM_SEED`, or 0 without it. Text that is not a number is hashed.
std::uint64_t seedFromEnvironment();

struct Options {
  /// Shuffles the order of warps and blocks, repeatably. 0 runs them in order.
  std::uint64_t seed = seedFromEnvironment();
  /// Few, so that persistent kernels loop at the sizes that tests use.
  int multiprocessors = 3;
  int computeCapability = 90;
  int sharedBytesPerBlock = 227 * 1024;
};

/// Any thread may call any method. A `Function` may outlive its simulator.
class Simulator final : public driver::Driver {
public:
  explicit Simulator(const Options &options = {});

  const driver::Properties &properties() const override;
  Expected<std::unique_ptr<driver::Function>> load(std::string_view ptx, const std::string &kernel,
                                                   std::uint32_t sharedBytes) override;
  Expected<driver::TensorMap> encode(const driver::TensorMapSpec &spec) override;

  /// Of the launch that ended last, up to its fault if it had one.
  Counters lastCounters() const;
  /// What that launch gave to `vprintf`, the first time that it is asked for.
  std::string takeOutput();

  struct State;

private:
  std::shared_ptr<State> state;
};

} // namespace tilec::sim
