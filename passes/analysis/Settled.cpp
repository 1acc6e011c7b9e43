//===- Settled.cpp - What need not wait for the previous kernel -----------===//
#include "passes/analysis/Settled.h"

#include "dialects/sm/SmDialect.h"
#include "dialects/tile/Overlap.h"
#include "passes/analysis/Facts.h"

using namespace mlir;

namespace tilec {

bool startsEarly(func::FuncOp kernel) {
  return kernel->hasAttr(tile::followsName) && sm::targetOf(kernel).code.hasDependentLaunch;
}

bool isSettled(Value view) {
  return kernelOf(view.getDefiningOp()).getArgAttr(argumentOf(view), tile::settledName) != nullptr;
}

bool mustWait(Operation *op) {
  auto isUnsettled = [](Value operand) {
    return isa<tile::ViewType>(operand.getType()) && !isSettled(operand);
  };
  WalkResult walked = op->walk([&](Operation *each) {
    return WalkResult(failure(isa<tile::PrintOp, tile::AssertOp>(each) ||
                              llvm::any_of(each->getOperands(), isUnsettled)));
  });
  return walked.wasInterrupted();
}

} // namespace tilec
