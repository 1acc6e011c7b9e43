//===- Samples.h - The calls that a func is planned for -------------------===//
//
// Just in time, a func has a plan for each *size class*. A class is named by its
// largest call, whose sizes are exact up to 16, and then go 24, 32, 48, 64, 96:
//
//   x: f32[1000, 7], transposed   is planned as   1024 by 7, with axis 0 last
//
// Nothing else about a call reaches the planner, so its plan does not depend on
// the calls that came before it.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/Fusion.h"
#include "runtime/core/Facts.h"

namespace tilec::fusion {

void fields(Sample *, auto f) {
  f("dimensions", &Sample::dimensions);
  f("arguments", &Sample::arguments);
  f("orders", &Sample::orders);
}

} // namespace tilec::fusion

namespace tilec::jit {

/// The integer arguments that the extents of a func's tensors depend on.
std::vector<int> sizeArgumentsOf(tile::FuncOp func);

/// `call` at its exact sizes.
fusion::Sample sampleOf(const manifest::Signature &func, const core::Call &call);

/// The class of `call`. Any scalar that is not among `sizeArguments` is 1.
fusion::Sample sizeClassOf(const manifest::Signature &func, std::span<const int> sizeArguments,
                           const core::Call &call);

/// One sample at the exact sizes of `examples`, which have been checked; none if they show none.
std::vector<fusion::Sample> samplesFrom(const tile::EntryModule &func, core::Operands examples);

/// The facts of the fast variant of each kernel in `planned`.
std::vector<manifest::Facts> likelyFactsOf(const manifest::Signature &func,
                                           const fusion::Planned &planned, core::Operands examples);

} // namespace tilec::jit
