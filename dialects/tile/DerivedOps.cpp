//===- DerivedOps.cpp - Verifies the ops that passes make -----------------===//
#include "dialects/tile/TileDialect.h"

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
  if (!getScale().isFinite())
    return emitOpError("needs a finite scale");
  return success();
}

} // namespace tilec::tile
