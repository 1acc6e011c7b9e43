//===- Driver.h - What the launcher needs from something that runs PTX ----===//
//
// The CUDA driver and the simulator both stand behind this interface, so they
// receive the same PTX, parameters and tensor maps.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "support/Expected.h"

#include <array>
#include <climits>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilec::driver {

using Address = std::uint64_t;
using Stream = void *; ///< Null is the default stream.

struct Properties {
  std::string name;
  int computeCapability; ///< 90 for Hopper.
  int multiprocessors;
  int sharedBytesPerBlock;
  int blocksPerMultiprocessor = 1; ///< At most.
};

/// The arguments of `cuTensorMapEncodeTiled`. Axis 0 is the contiguous one.
struct TensorMapSpec {
  Address base;
  int elementBytes;
  std::vector<std::uint64_t> extents;
  std::vector<std::uint64_t> strideBytes; ///< Of axes 1 and up.
  std::vector<std::uint32_t> box;
  int swizzleBytes; ///< 0, 32, 64 or 128.
  /// What the elements are, which matters only to a copy that adds.
  enum class Number : std::uint16_t { Unsigned, F16, BF16, F32 } number = Number::Unsigned;
};

/// An encoded tensor map, passed to a kernel by value.
struct alignas(64) TensorMap {
  std::array<std::byte, 128> bytes;
};

/// The memory that one argument spans. The simulator reports any access outside all of them.
struct Region {
  std::string name;
  Address begin;
  std::uint64_t bytes;
  bool writable;
  bool settled = false; ///< No kernel that may still be running writes it.
};

struct Launch {
  std::array<std::uint32_t, 3> grid{1, 1, 1}, block{1, 1, 1}, cluster{1, 1, 1};
  std::uint32_t sharedBytes = 0;
  std::span<void *> parameters; ///< One pointer for each parameter, as in `cuLaunchKernel`.
  std::span<const Region> regions;
  bool dependentLaunch = false; ///< As in `manifest::Kernel`.
  bool isIndependent = false;   ///< Of every kernel that may still be running.
  /// Its blocks may share one store of a func, which may name an element twice.
  bool ofFunc = false;
};

/// A loaded kernel. Destroying it unloads its PTX.
class Function {
public:
  virtual ~Function() = default;
  virtual Status launch(const Launch &launch, Stream stream) = 0;
  /// The most blocks like those of `launch` that one cluster can have.
  virtual Expected<int> largestCluster(const Launch &launch) { return INT_MAX; }
};

class Driver {
public:
  virtual ~Driver() = default;
  virtual const Properties &properties() const = 0;
  virtual Expected<std::unique_ptr<Function>> load(std::string_view ptx, const std::string &kernel,
                                                   std::uint32_t sharedBytes) = 0;
  virtual Expected<TensorMap> encode(const TensorMapSpec &spec) = 0;
  /// The same, given the `map` of a spec that differs only in its base.
  virtual Expected<TensorMap> rebase(const TensorMap &map, const TensorMapSpec &spec) {
    return encode(spec);
  }
};

} // namespace tilec::driver
