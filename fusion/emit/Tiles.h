//===- Tiles.h - Values whose axes have names -----------------------------===//
#pragma once

#include "dialects/tile/TileDialect.h"
#include "fusion/schedule/Schedule.h"

namespace tilec::fusion {

/// A tile, or with no axes a scalar. An axis whose tile is 1 is never among them.
struct Tile {
  mlir::Value value;
  Terms axes = {};
};

/// Builds ops on `Tile`s, with the transpositions and broadcasts that they need.
class TileBuilder : public mlir::ImplicitLocOpBuilder {
public:
  TileBuilder(mlir::Location location, const Schedule &schedule)
      : ImplicitLocOpBuilder(location, location.getContext()), schedule(schedule) {}

  mlir::Type typeOf(llvm::ArrayRef<Term> axes, mlir::Type element) const;
  mlir::Value integer(int64_t value) {
    return mlir::arith::ConstantIntOp::create(*this, value, 64);
  }
  Tile constant(Term term);

  /// `tile` with just these axes, which include its own.
  mlir::Value spread(const Tile &tile, llvm::ArrayRef<Term> axes);
  mlir::Value reshape(mlir::Value value, llvm::ArrayRef<int64_t> shape);
  /// `axes`, with those of each side of the product together and in order, where the last was.
  Terms bySides(Terms axes) const;
  /// Every axis of `tiles`, in the order of the first one that has the most.
  static Terms unite(llvm::ArrayRef<Tile> tiles);
  /// `axes` and then `axis`, unless it is there or has no tile.
  Terms with(Terms axes, Term axis) const;

  template <typename Op, typename... Extra>
  Tile map(llvm::ArrayRef<Tile> operands, Extra... extra) {
    Terms axes = unite(operands);
    auto values = llvm::map_to_vector(operands, [&](const Tile &t) { return spread(t, axes); });
    if constexpr (sizeof...(Extra) > 0)
      return {Op::create(*this, extra..., values[0], values[1]), axes};
    else
      return {Op::create(*this, mlir::TypeRange(values.back().getType()), values), axes};
  }

  Tile reduce(mlir::arith::AtomicRMWKind kind, const Tile &tile, llvm::ArrayRef<Term> along);
  /// Gives what a product is added to, with these axes or as this matrix.
  using Addend = llvm::function_ref<mlir::Value(const Terms &, llvm::ArrayRef<int64_t>)>;
  /// The sum of `left * right` along some axes, in the shape of the addend.
  Tile product(const Tile &left, const Tile &right, llvm::ArrayRef<Term> along,
               mlir::Attribute format, Addend addend);

private:
  const Schedule &schedule;
};

} // namespace tilec::fusion
