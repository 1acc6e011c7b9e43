//===- Scratch.h - Stand-ins for the tensors that a call writes -----------===//
#pragma once

#include "runtime/core/Device.h"

namespace tilec::core {

/// Memory of a device, which outlives it.
class Allocation {
public:
  static Expected<Allocation> make(Device &device, std::size_t bytes);
  driver::Address address() const { return *owned; }

private:
  std::shared_ptr<const driver::Address> owned;
};

/// Each stand-in has the strides and the alignment of its tensor, so the call keeps its facts.
class Scratch {
public:
  /// The bytes that each stand-in spans.
  using Contents = std::vector<std::vector<std::byte>>;

  static Expected<Scratch> make(Device &device, const Call &call);

  /// Gives each stand-in that is read the contents of its tensor, and with `all` the others poison.
  Status reset(bool all) const;
  /// Whether a launch changes what the next one reads.
  bool isRead() const;
  Expected<Contents> read() const;
  /// Names an element that differs by more than another order of rounding explains.
  Status compare(const Contents &found, const Contents &wanted) const;

  std::vector<Operand> operands;

private:
  struct StandIn {
    std::string name;
    Tensor original;
    Allocation memory;
    driver::Address from, to; ///< Where the original's span starts, and this one's.
    std::size_t bytes;
    bool isRead;
  };

  explicit Scratch(Device &device) : device(&device) {}

  Device *device;
  std::vector<StandIn> standIns;
  double tolerance = 0;
};

} // namespace tilec::core
