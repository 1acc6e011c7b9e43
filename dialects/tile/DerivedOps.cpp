//===- DerivedOps.cpp - Verifies the ops that passes make -----------------===//
#include "dialects/tile/TileDialect.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec::tile {

LogicalResult BelowOp::verify() {
  ArrayRef<int64_t> shape = shapeOf(getType());
  if (getSlopes().size() != shape.size())
    return emitOpError("needs one slope for each axis");
  double most = 0, least = 0;
  for (auto [slope, extent] : llvm::zip_equal(getSlopes(), shape))
    (slope > 0 ? most : least) += double(slope) * double(extent - 1);
  if (std::max(most, -least) >= 1 << 30)
    return emitOpError("has slopes whose sum reaches 2^30");
  return success();
}

LogicalResult ScaledExpOp::verify() {
  APFloat scale(0.0);
  bool isKnown = matchPattern(getScale(), m_ConstantFloat(&scale));
  if (isKnown && !scale.isFinite())
    return emitOpError("needs a finite scale");
  if (!isKnown && getDivides())
    return emitOpError("divides only by a constant");
  return success();
}

} // namespace tilec::tile
