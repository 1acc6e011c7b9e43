//===- GradientOps.cpp - Verifies the ops of gradients --------------------===//
#include "dialects/tile/TileDialect.h"

using namespace mlir;

namespace tilec::tile {

static bool haveOneShape(ValueRange a, ValueRange b) {
  return llvm::equal(a.getTypes(), b.getTypes(),
                     [](Type x, Type y) { return shapeOf(x) == shapeOf(y); });
}

LogicalResult GradOp::verify() {
  if (!haveOneShape(getOutputs(), getSeeds()))
    return emitOpError("needs a seed of each output's shape");
  if (getInputs().size() != getNumResults())
    return emitOpError("needs a result for each input");
  return success();
}

LogicalResult RedirectOp::verify() {
  if (!llvm::equal(getValues().getTypes(), getResultTypes()))
    return emitOpError("needs a result of each value's type");
  if (!getRule() && !getArguments().empty() && !haveOneShape(getValues(), getArguments()))
    return emitOpError("needs a rule, or an argument of each value's shape");
  return success();
}

LogicalResult ScatterOp::verify() {
  if (getElementTypeOrSelf(getValues()) != getElementTypeOrSelf(getType()))
    return emitOpError("must keep the element type");
  if (getIndices().size() != shapeOf(getType()).size())
    return emitOpError("needs one index for each axis of the result");
  for (Type index : getIndices().getTypes())
    if (isa<TensorType>(index) && shapeOf(index) != shapeOf(getValues().getType()))
      return emitOpError("needs each index to be a scalar or to have the shape of the values");
  return success();
}

} // namespace tilec::tile
