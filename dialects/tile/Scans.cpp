//===- Scans.cpp - Verifies a scan, and reuses its `combine` --------------===//
#include "dialects/tile/Scans.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec::tile {

LogicalResult ScanOp::verifyRegions() {
  if (getSources().empty() || !llvm::equal(getSources().getTypes(), getResultTypes()))
    return emitOpError("needs at least one source, and a result of each one's type");
  ArrayRef<int64_t> shape = shapeOf(getType(0));
  if (getAxis() >= shape.size())
    return emitOpError("axis is not one of the sources'");
  SmallVector<Type> elements;
  for (Type type : getResultTypes()) {
    if (shapeOf(type) != shape)
      return emitOpError("needs sources of one shape");
    elements.push_back(getElementTypeOrSelf(type));
  }
  auto yield = dyn_cast<YieldOp>(getBody()->getTerminator());
  if (!yield || !llvm::equal(yield.getValues().getTypes(), elements) ||
      !llvm::equal(getBody()->getArgumentTypes(), llvm::concat<Type>(elements, elements)))
    return emitOpError("needs `combine` to take two elements of each source, and to yield one");
  for (Operation &op : getBody()->without_terminator())
    if (!isa<arith::ConstantOp, RedirectOp>(op) && !op.hasTrait<OpTrait::Elementwise>())
      return emitOpError("cannot combine with ") << op.getName();
  return success();
}

SmallVector<Value> combine(ImplicitLocOpBuilder &builder, ScanOp scan, ValueRange earlier,
                           ValueRange later) {
  auto tile = dyn_cast<RankedTensorType>(earlier[0].getType());
  Block &body = *scan.getBody();
  IRMapping mapping;
  mapping.map(body.getArguments().take_front(earlier.size()), earlier);
  mapping.map(body.getArguments().take_back(later.size()), later);
  for (Operation &op : body.without_terminator()) {
    Operation *copy = builder.clone(op, mapping);
    if (!tile)
      continue;
    for (auto [old, result] : llvm::zip_equal(op.getResults(), copy->getResults())) {
      Type type = tile.clone(result.getType());
      if (isa<arith::ConstantOp>(op))
        mapping.map(old, SplatOp::create(builder, type, result));
      else
        result.setType(type);
    }
  }
  return llvm::map_to_vector(body.getTerminator()->getOperands(),
                             [&](Value value) { return mapping.lookup(value); });
}

ScanOp scanLike(ImplicitLocOpBuilder &builder, ScanOp scan, ValueRange tiles, int axis) {
  auto made = ScanOp::create(builder, TypeRange(tiles), tiles, axis, scan.getReverse());
  IRMapping mapping;
  scan.getCombine().cloneInto(&made.getCombine(), mapping);
  return made;
}

} // namespace tilec::tile
