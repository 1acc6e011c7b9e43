//===- Extents.h - Extents that are known only at launch ------------------===//
//
// A shape is a list of integers. In a func, a negative one names a formula:
//
//   x: f32[M, N]     is [-1, -2]
//   x[:, 1:]         is [-1, -3], where -3 names `N - 1`
//   x[:, :-1]        is [-1, -3] too, because the polynomials are equal
//
// A formula that comes out negative counts as 0, so the size of -3 is
// `max(0, N - 1)`. An extent of 0 is named too, so a static one is positive.
// In a kernel every extent is static, and all that is here still works.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Types.h"

namespace tilec::frontend {

/// The extent of an axis of `size` elements. `isChecked` says that the launcher refuses a negative.
int64_t extentOf(Emitter &emitter, const Symbol &size, bool isChecked = false);
/// The same for a value of the user's, which a kernel must know at compile time.
int64_t asExtent(Emitter &emitter, const Value &value);
/// A list of extents, or one alone.
Shape asShape(Emitter &emitter, const Value &value);

/// The extent of `lo:hi:step`, which may be 0 or less in a kernel; none if a kernel cannot tell.
std::optional<int64_t> lengthOf(Emitter &emitter, const Tile &lo, const Tile &hi, int64_t step);

/// An integer that is known at launch, as the language would spell it.
std::string spell(const Emitter &emitter, const Symbol &integer);

/// The number of elements along an axis of this extent.
Symbol sizeOf(const Emitter &emitter, int64_t extent);
/// The number of elements in `shape`.
Symbol countOf(const Emitter &emitter, llvm::ArrayRef<int64_t> shape);
/// An integer that is known at launch, as a number or else as an `int`.
Value valueOf(Emitter &emitter, const Symbol &integer);
/// The last position along an axis, as `int`.
mlir::Value lastOf(Emitter &emitter, int64_t extent);
/// What `.shape` gives.
Tuple sizesOf(Emitter &emitter, llvm::ArrayRef<int64_t> shape);

/// Has the launcher check that two sizes are equal, unless that is certain. False if they differ.
bool requireEqual(Emitter &emitter, const Symbol &a, const Symbol &b, const std::string &message);
/// Whether two extents are provably equal, given the func's asserts. If only a size that counts as
/// 0 could part them, the launcher checks that none does.
bool areEqual(Emitter &emitter, int64_t a, int64_t b);
/// `tile` in `shape`, which must turn out to be its own. `message` says what is wrong otherwise.
Tile retype(Emitter &emitter, const Tile &tile, llvm::ArrayRef<int64_t> shape, Mistake kind,
            const std::string &message);

} // namespace tilec::frontend
