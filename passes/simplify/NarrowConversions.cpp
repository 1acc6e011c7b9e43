//===- NarrowConversions.cpp - Make floats of indices from 32 bits --------===//
//
//   f32(start + arange(N)[None, :] - arange(M)[:, None])
//     =>  f32(high bits of start) + f32(i32(low bits of start) + columns - rows)
//
// A GPU converts 64-bit integers at a fraction of the rate, in the unit that also
// makes exponentials. This way it converts only one for the tile.
//
// Skips:    an index that is not affine, or whose parts might not fit 24 bits each.
// Numerics: the same bits, since both parts are exact.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/AffineIndex.h"
#include "passes/analysis/Scalars.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_NARROWCONVERSIONS
#include "passes/Passes.h.inc"

namespace {

constexpr int64_t lowBits = 20, exactBits = 24;

bool splitsExactly(const AffineIndex &index, ArrayRef<int64_t> shape) {
  constexpr int64_t limit = int64_t{1} << (lowBits + exactBits);
  int64_t low = 1 << lowBits;
  for (auto [slope, extent] : llvm::zip_equal(index.slopes, shape))
    low += std::abs(slope) * extent;
  return low <= 1 << exactBits && isWithin(index.base, -limit, limit);
}

void narrow(arith::SIToFPOp conversion, const AffineIndex &index) {
  auto real = cast<RankedTensorType>(conversion.getType());
  if (!real.getElementType().isF32() || !splitsExactly(index, real.getShape()))
    return;
  ImplicitLocOpBuilder b(conversion.getLoc(), conversion);
  Value low =
      arith::AndIOp::create(b, index.base, arith::ConstantIntOp::create(b, (1 << lowBits) - 1, 64));
  Value high =
      arith::SIToFPOp::create(b, b.getF32Type(), arith::SubIOp::create(b, index.base, low));
  RankedTensorType type = real.clone(b.getI32Type());
  Value sum = tile::SplatOp::create(b, type, arith::TruncIOp::create(b, b.getI32Type(), low));
  for (auto [axis, slope] : llvm::enumerate(index.slopes)) {
    if (slope == 0)
      continue;
    Value step = tile::SplatOp::create(b, type, arith::ConstantIntOp::create(b, slope, 32));
    Value steps = arith::MulIOp::create(b, tile::IotaOp::create(b, type, axis), step);
    sum = arith::AddIOp::create(b, sum, steps);
  }
  conversion->replaceAllUsesWith(arith::AddFOp::create(b, arith::SIToFPOp::create(b, real, sum),
                                                       tile::SplatOp::create(b, real, high)));
  conversion.erase();
}

struct NarrowConversions : impl::NarrowConversionsBase<NarrowConversions> {
  void runOnOperation() override {
    AffineIndices forms(getOperation());
    getOperation().walk([&](arith::SIToFPOp conversion) {
      if (const AffineIndex *index = forms.of(conversion.getIn()))
        narrow(conversion, *index);
    });
  }
};

} // namespace
} // namespace tilec
