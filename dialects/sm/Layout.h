//===- Layout.h - Which thread holds which element of a tile --------------===//
//
// An element's place is a register of a lane of a warp. A layout writes each of
// those three numbers in digits, least significant first, and says how far one
// step of each digit moves along which axis. Here is a 4x4 tile on four lanes:
//
//                     columns 0    1    2    3
//   register [1:1, 0:2]      l0r0 l0r1 l1r0 l1r1    row 0
//   lane     [1:2, 0:1]      l2r0 l2r1 l3r0 l3r1    row 1
//                            l0r2 l0r3 l1r2 l1r3    row 2
//                            l2r2 l2r3 l3r2 l3r3    row 3
//
// `1:2` reads "along axis 1, by 2". Register 3 of lane 1 has the register digits
// (1, 1) and the lane digits (1, 0): column 1 + 2, row 2.
//
// Strides are powers of two, and digits are bits, so no two digits touch the
// same bit of a coordinate: the map is linear over GF(2), and a thread's part
// and a register's part of an address can be worked out apart, then XORed. There
// are two liberties. A digit written `_` moves nowhere, so that lanes or warps
// hold copies. And the top digit of an axis may have an odd radix, `0:64 * 3`,
// which is how three warpgroups share 192 rows.
//
// A layout may cover more than its tile. The excess is padding, whose values
// mean nothing: reductions, products and stores ignore it.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <optional>

namespace tilec::sm {

using Coordinates = llvm::SmallVector<int64_t, 4>;

struct Digit {
  int axis = -1; ///< -1 if each value of the digit holds a copy.
  int64_t stride = 0;
  int radix = 2;

  bool copies() const { return axis < 0; }
  bool operator==(const Digit &) const = default;
};

inline llvm::hash_code hash_value(const Digit &digit) {
  return llvm::hash_combine(digit.axis, digit.stride, digit.radix);
}

using Digits = llvm::SmallVector<Digit, 8>;

/// Appends the digits that count to `count` along `axis` (or over copies), from `stride` up.
void appendDigits(Digits &digits, int axis, int64_t stride, int64_t count);

/// How many numbers `digits` can spell.
int64_t countOf(llvm::ArrayRef<Digit> digits);

/// Where the number `index`, written in `digits`, moves in a tile of `rank` axes.
Coordinates coordinatesOf(llvm::ArrayRef<Digit> digits, int64_t index, size_t rank);

struct Layout {
  Digits registers, lanes, warps;

  /// Coalesced along `inner`: each thread has runs of `vector` elements, and lanes adjoin.
  static Layout blocked(llvm::ArrayRef<int64_t> shape, int inner, int64_t vector, int numWarps);

  int64_t numRegisters() const { return countOf(registers); }

  /// The extent that the layout covers along `axis`, padding included.
  int64_t covered(int axis) const;

  /// The longest run along `axis`, from a multiple of its length, that each thread holds whole.
  int64_t runAlong(int axis) const;

  /// The longest such run that a warp holds in its lanes and in runs of `vector` registers.
  int64_t warpRunAlong(int axis, int64_t vector) const;

  /// The register at `coordinates` from a thread's first element, or -1 if it has none there.
  int64_t registerAt(llvm::ArrayRef<int64_t> coordinates) const;

  /// Renames each axis. Where `rename` gives -1, registers vanish, and lanes and warps hold copies.
  Layout mapAxes(llvm::function_ref<int(int)> rename) const;

  /// The layout that is left when `axis` is reduced away.
  Layout withoutAxis(int axis) const;

  /// The layout in which each register stays where it is, when a tile is reshaped. There is none if
  /// the tile has padding, or if an extent other than the first is not a power of two.
  std::optional<Layout> reshaped(llvm::ArrayRef<int64_t> from, llvm::ArrayRef<int64_t> to) const;

  /// Whether converting to `other` only trades lane digits for register digits, a shuffle each.
  bool shufflesTo(const Layout &other) const;

  /// The lane digits to trade, in order, if any such trades convert to `other`. Unlike above, a
  /// digit may go from one lane digit to another by way of the registers.
  std::optional<llvm::SmallVector<int>> tradesTo(const Layout &other) const;

  /// A layout that this one shuffles to, in which a warp holds runs of `run` along `axis`, in its
  /// lanes and in at most `vector` registers.
  std::optional<Layout> withWarpRun(int axis, int64_t vector, int64_t run) const;

  bool operator==(const Layout &) const = default;
};

inline llvm::hash_code hash_value(const Layout &layout) {
  return llvm::hash_combine(llvm::ArrayRef(layout.registers), llvm::ArrayRef(layout.lanes),
                            llvm::ArrayRef(layout.warps));
}

} // namespace tilec::sm
