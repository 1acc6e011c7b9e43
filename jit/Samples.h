//===- Samples.h - The calls that a func is planned for -------------------===//
//
// Just in time, a func has a plan for each *size class*. A class is named by its
// largest call, whose sizes are exact up to 16, and then go in four steps to each
// power of two, or eight past 32,768. A size that 8 or 4 does not divide stays so:
//
//   x: f32[1000, 197], transposed   is planned as   1024 by 223, with axis 0 last
//
// A class also knows how each condition in a shape turns out. Nothing else about a call reaches the
// planner, so its plan does not depend on the calls that came before it.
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
  f("dense", &Sample::dense);
  f("truths", &Sample::truths);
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

/// Replaces each extent that has a condition by what it is under `truths`.
void settle(mlir::ModuleOp module, const manifest::Signature &func, std::span<const int> truths);

/// The exact sizes of `examples`, which have been checked; none if they show none.
std::optional<fusion::Sample> sampleFrom(const tile::EntryModule &func, core::Operands examples);

/// The facts of the fast variant of each kernel in `planned`.
std::vector<manifest::Facts> likelyFactsOf(const manifest::Signature &func,
                                           const fusion::Planned &planned, core::Operands examples);

} // namespace tilec::jit
