//===- NarrowMasks.cpp - Turn comparisons of indices into affine masks ----===//
//
//   start + arange(N)[None, :] <= first + arange(M)[:, None]
//     =>  below (first - start + 1) slopes [-1, 1]
//
// The 64-bit work is then done once for the tile, and each element costs one
// 32-bit comparison with a constant.
//
// One side may have any size. Its base is then saturated, and where it could wrap
// round within the tile, another affine mask marks the elements that have.
//
// Skips: sides that are not affine, as a narrower integer is not if it could wrap; two sides of any
// size, if either could wrap.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/AffineIndex.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Shapes.h"
#include "passes/analysis/Steps.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_NARROWMASKS
#include "passes/Passes.h.inc"

namespace {

constexpr int64_t limit = int64_t{1} << 61;

bool isBounded(const AffineIndex &side) { return isWithin(side.base, -limit, limit); }

Value integer(ImplicitLocOpBuilder &b, int64_t value) {
  return arith::ConstantIntOp::create(b, value, 64);
}

/// The base of `side`, or a nearer one that is as far beyond every bounded side.
Value saturated(ImplicitLocOpBuilder &b, const AffineIndex &side) {
  constexpr int64_t beyond = limit + (int64_t{1} << 32);
  if (isBounded(side))
    return side.base;
  return arith::MinSIOp::create(b, arith::MaxSIOp::create(b, side.base, integer(b, -beyond)),
                                integer(b, beyond));
}

/// Whether `side` stays between its base and the next multiple of that base's alignment.
bool staysAligned(const AffineIndex &side, ArrayRef<int64_t> shape) {
  int64_t room = alignmentOf(side.base);
  for (auto [slope, extent] : llvm::zip_equal(side.slopes, shape))
    room = slope < 0 ? 0 : room - slope * (extent - 1);
  return room > 0;
}

/// Makes `mask` `wanted` at the elements of `side` that have wrapped round the top, or the bottom.
Value whereWrapped(ImplicitLocOpBuilder &b, Value mask, const AffineIndex &side, bool top,
                   bool wanted) {
  sm::Coordinates slopes = side.slopes;
  if (isBounded(side) || staysAligned(side, tile::shapeOf(mask.getType())) ||
      llvm::none_of(slopes, [&](int64_t slope) { return top ? slope > 0 : slope < 0; }))
    return mask;
  // How far the elements may go that way. The complement of a negative base is as far from the top.
  Value base = top ? side.base : arith::XOrIOp::create(b, side.base, integer(b, -1));
  Value room = arith::SubIOp::create(b, integer(b, INT64_MAX),
                                     arith::MaxSIOp::create(b, base, integer(b, 1)));
  for (int64_t &slope : slopes)
    slope = top == wanted ? -slope : slope;
  if (wanted)
    return arith::OrIOp::create(b, mask,
                                tile::BelowOp::create(b, mask.getType(),
                                                      arith::SubIOp::create(b, integer(b, 0), room),
                                                      slopes));
  return arith::AndIOp::create(b, mask,
                               tile::BelowOp::create(b, mask.getType(),
                                                     arith::AddIOp::create(b, room, integer(b, 1)),
                                                     slopes));
}

/// `more - less` or, where that is huge and might overflow, another huge number of its sign.
Value saturatedDifference(ImplicitLocOpBuilder &b, const AffineIndex &more,
                          const AffineIndex &less) {
  if (isBounded(more) || isBounded(less)) {
    Value high = saturated(b, more);
    return b.createOrFold<arith::SubIOp>(high, saturated(b, less));
  }
  Value two = integer(b, 2), high = arith::ShRSIOp::create(b, more.base, two);
  Value quarter = arith::SubIOp::create(b, high, arith::ShRSIOp::create(b, less.base, two));
  Value isNear = arith::CmpIOp::create(b, arith::CmpIPredicate::slt,
                                       math::AbsIOp::create(b, quarter), integer(b, limit >> 4));
  return arith::SelectOp::create(b, isNear, arith::SubIOp::create(b, more.base, less.base),
                                 quarter);
}

/// A comparison of tiles, and its operands as `i64`s.
struct Comparison {
  explicit Comparison(arith::CmpIOp op) : op(op) {
    ImplicitLocOpBuilder b(op.getLoc(), op);
    for (auto [side, operand] : llvm::zip_equal(sides, op.getOperands())) {
      auto wide = cast<TensorType>(operand.getType()).clone(b.getI64Type());
      side = operand.getType() == wide ? operand : arith::ExtSIOp::create(b, wide, operand);
    }
  }

  arith::CmpIOp op;
  std::array<Value, 2> sides;
};

void narrow(const Comparison &comparison, const AffineIndices &forms) {
  arith::CmpIOp compare = comparison.op;
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = compare.getPredicate();
  const AffineIndex *less = forms.of(comparison.sides[0]), *more = forms.of(comparison.sides[1]);
  if (!llvm::is_contained({slt, sle, sgt, sge}, predicate) || !less || !more)
    return;
  ArrayRef<int64_t> shape = tile::shapeOf(compare.getType());
  if (!isBounded(*less) && !isBounded(*more) &&
      !(staysAligned(*less, shape) && staysAligned(*more, shape)))
    return;
  if (predicate == sgt || predicate == sge)
    std::swap(less, more);

  ImplicitLocOpBuilder b(compare.getLoc(), compare);
  Value bound = saturatedDifference(b, *more, *less);
  if (predicate == sle || predicate == sge)
    bound = b.createOrFold<arith::AddIOp>(bound, integer(b, 1));
  sm::Coordinates slopes;
  for (auto [left, right] : llvm::zip(less->slopes, more->slopes))
    slopes.push_back(left - right);
  Value mask = tile::BelowOp::create(b, compare.getType(), bound, slopes);
  for (bool top : {true, false}) {
    mask = whereWrapped(b, mask, *less, top, /*wanted=*/top);
    mask = whereWrapped(b, mask, *more, top, /*wanted=*/!top);
  }
  compare.replaceAllUsesWith(mask);
  compare.erase();
}

/// `~(a >= b)` is `a < b`.
void invert(arith::XOrIOp flip) {
  auto compare = flip.getLhs().getDefiningOp<arith::CmpIOp>();
  if (!compare || !splatConstantOf(flip.getRhs()) || isZero(flip.getRhs()))
    return;
  ImplicitLocOpBuilder b(flip.getLoc(), flip);
  flip->replaceAllUsesWith(arith::CmpIOp::create(b, arith::invertPredicate(compare.getPredicate()),
                                                 compare.getLhs(), compare.getRhs()));
  flip.erase();
}

struct NarrowMasks : impl::NarrowMasksBase<NarrowMasks> {
  void runOnOperation() override {
    getOperation().walk(invert);
    SmallVector<Comparison> comparisons;
    getOperation().walk([&](arith::CmpIOp compare) {
      if (isa<TensorType>(compare.getType()))
        comparisons.emplace_back(compare);
    });
    AffineIndices forms(getOperation());
    for (const Comparison &comparison : comparisons)
      narrow(comparison, forms);
  }
};

} // namespace
} // namespace tilec
