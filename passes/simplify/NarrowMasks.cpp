//===- NarrowMasks.cpp - Turn comparisons of indices into planes ----------===//
//
//   start + arange(N)[None, :] <= first + arange(M)[:, None]
//     =>  below (first - start + 1) slopes [-1, 1]
//
// The 64-bit work is then done once for the tile, and each element costs one
// 32-bit comparison with a constant.
//
// Skips: sides that are not affine, or whose bases could be so large as to wrap.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/AffineIndex.h"
#include "passes/analysis/Scalars.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_NARROWMASKS
#include "passes/Passes.h.inc"

namespace {

void narrow(arith::CmpIOp compare, const AffineIndices &forms) {
  using enum arith::CmpIPredicate;
  auto isTame = [](const AffineIndex *side) {
    constexpr int64_t limit = int64_t{1} << 61;
    return side && isWithin(side->base, -limit, limit);
  };
  arith::CmpIPredicate predicate = compare.getPredicate();
  const AffineIndex *less = forms.of(compare.getLhs()), *more = forms.of(compare.getRhs());
  if (!llvm::is_contained({slt, sle, sgt, sge}, predicate) || !isTame(less) || !isTame(more))
    return;
  if (predicate == sgt || predicate == sge)
    std::swap(less, more);

  ImplicitLocOpBuilder b(compare.getLoc(), compare);
  Value bound = b.createOrFold<arith::SubIOp>(more->base, less->base);
  if (predicate == sle || predicate == sge)
    bound = b.createOrFold<arith::AddIOp>(bound, arith::ConstantIntOp::create(b, 1, 64));
  sm::Coordinates slopes;
  for (auto [left, right] : llvm::zip(less->slopes, more->slopes))
    slopes.push_back(left - right);
  compare->replaceAllUsesWith(tile::BelowOp::create(b, compare.getType(), bound, slopes));
  compare.erase();
}

struct NarrowMasks : impl::NarrowMasksBase<NarrowMasks> {
  void runOnOperation() override {
    AffineIndices forms(getOperation());
    getOperation().walk([&](arith::CmpIOp compare) { narrow(compare, forms); });
  }
};

} // namespace
} // namespace tilec
