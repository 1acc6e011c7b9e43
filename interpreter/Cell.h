//===- Cell.h - How the interpreter holds one element ---------------------===//
//
// Every element takes 64 bits. An integer is sign-extended, so `true` is -1. A
// float keeps its own bits, zero-extended, so a copy never changes a NaN.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"

#include <bit>
#include <cmath>

namespace tilec::interpreter {

using Cell = std::int64_t;

/// Reads and makes the cells of one element type.
class Format {
public:
  /// `type` is that of a scalar or a tile.
  explicit Format(mlir::Type type)
      : bits(mlir::getElementTypeOrSelf(type).getIntOrFloatBitWidth()),
        isFloat(mlir::isa<mlir::FloatType>(mlir::getElementTypeOrSelf(type))),
        isBrain(mlir::getElementTypeOrSelf(type).isBF16()) {
    if (isFloat && bits == 8)
      quarter = &mlir::cast<mlir::FloatType>(mlir::getElementTypeOrSelf(type)).getFloatSemantics();
  }

  unsigned bits;
  bool isFloat;

  bool isSingle() const { return isFloat && bits == 32; }

  /// The cell that holds the low bits of `raw`.
  Cell wrap(std::uint64_t raw) const {
    return isFloat ? Cell(zeroExtend(Cell(raw))) : Cell(raw << (64 - bits)) >> (64 - bits);
  }

  std::uint64_t zeroExtend(Cell cell) const { return cell & (~std::uint64_t{0} >> (64 - bits)); }

  double decode(Cell cell) const {
    if (quarter)
      return llvm::APFloat(*quarter, llvm::APInt(8, cell)).convertToDouble();
    if (bits == 32 || isBrain)
      return std::bit_cast<float>(std::uint32_t(cell) << (32 - bits));
    return bits == 64 ? std::bit_cast<double>(cell)
                      : double(std::bit_cast<_Float16>(std::uint16_t(cell)));
  }

  /// Rounds to nearest even. The 8-bit types saturate.
  Cell encode(double real) const {
    if (bits == 32)
      return std::bit_cast<std::uint32_t>(float(real));
    if (bits == 64)
      return std::bit_cast<Cell>(real);
    if (quarter) {
      double most = llvm::APFloat::getLargest(*quarter).convertToDouble();
      llvm::APFloat narrow(std::clamp(real, -most, most));
      bool inexact = false;
      narrow.convert(*quarter, llvm::APFloat::rmNearestTiesToEven, &inexact);
      return Cell(narrow.bitcastToAPInt().getZExtValue());
    }
    if (!isBrain)
      return std::bit_cast<std::uint16_t>(_Float16(real));
    // Rounding to `float` first must not make a tie, so an inexact result is made odd.
    auto near = float(real);
    auto word = std::bit_cast<std::uint32_t>(near);
    if (std::isnan(real))
      return word >> 16;
    if (near != real)
      word = (word - (std::abs(near) > std::abs(real))) | 1;
    return (word + 0x7fff + (word >> 16 & 1)) >> 16;
  }

private:
  bool isBrain;
  const llvm::fltSemantics *quarter = nullptr; ///< Set for a float of 8 bits.
};

/// The `Format` of `f32`, with no branches, so that a loop over its cells is vectorised.
struct SingleFormat {
  static double decode(Cell cell) { return std::bit_cast<float>(std::uint32_t(cell)); }
  static Cell encode(double real) { return std::bit_cast<std::uint32_t>(float(real)); }
};

/// `arith.maximumf`: NaN wins, and 0 is above -0.
inline double maximum(double a, double b) {
  return std::isnan(a) || a > b || (a == b && !std::signbit(a)) ? a : b;
}

inline double minimum(double a, double b) { return -maximum(-a, -b); }

} // namespace tilec::interpreter
