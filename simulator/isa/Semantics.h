//===- Semantics.h - What a load, store or atomic orders in global memory -===//
#pragma once

#include "simulator/machine/Memory.h"

namespace tilec::sim {

/// Every scope counts as the whole GPU.
struct Semantics {
  /// Takes the modifiers that give the order and the scope.
  Semantics(Decoder &decoder, Use use, bool returns);

  /// Lets each lane learn what was released to its place. This comes before the access.
  void acquire(Step &step, const Places &places) const;
  /// Looks for a race, if the place is global. The rest is as in `GlobalMemory::visit`.
  Mask check(const Step &step, int lane, const Place &place, int bytes,
             const std::byte *written = nullptr) const;
  /// Leaves at each place what its lane knows and has done. This comes after the access.
  void release(Step &step, const Places &places) const;

  Use use;
  bool returns, atomic, acquires, releases;
};

} // namespace tilec::sim
