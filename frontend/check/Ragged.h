//===- Ragged.h - Extents that differ from round to round -----------------===//
//
// In a `parallel` loop, the round's number and the length of each slice with bounds
// from memory are *counts*. In a formula, count `i` is the dimension `-1 - i`, so
// extents are still compared as polynomials. One that has a count in it is *ragged*.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Emitter.h"

namespace tilec::frontend {

Tile addCount(Emitter &emitter, FuncDraft::Count count);

/// Whether the device alone knows `integer`, and from nothing but counts.
bool isRagged(const Symbol &integer);

/// The value of such an integer in this round.
mlir::Value emitRagged(Emitter &emitter, const Symbol &integer);

/// What `integer` can be at most, by what is known at launch; or no formula.
Symbol boundOf(const Emitter &emitter, const Symbol &integer);

/// The first position and the extent of `low:high`, clamped to an axis of this `extent`.
std::pair<Tile, int64_t> clampSlice(Emitter &emitter, const Tile &low, const Tile &high,
                                    int64_t extent, const std::string &text);

} // namespace tilec::frontend
