//===- AffineIndex.cpp - Index tiles as a scalar plus slopes --------------===//
#include "passes/analysis/AffineIndex.h"

#include "dialects/tile/TileDialect.h"
#include "passes/analysis/Elements.h"
#include "passes/analysis/Steps.h"

using namespace mlir;

namespace tilec {

constexpr int64_t maxReach = int64_t{1} << 29;

// In program order, so that neither analysis has far to look back.
AffineIndices::AffineIndices(Operation *kernel) {
  StepAnalysis analysis;
  Elements elements;
  kernel->walk([&](Operation *op) {
    auto type = op->getNumResults() == 1 ? dyn_cast<TensorType>(op->getResultTypes()[0]) : nullptr;
    if (!type || !type.getElementType().isInteger(64))
      return;
    AffineIndex index;
    double reach = 0;
    for (auto [axis, extent] : llvm::enumerate(type.getShape())) {
      Steps steps = analysis.along(op->getResult(0), axis);
      if (steps.run != Steps::whole)
        return;
      index.slopes.push_back(steps.stride);
      reach += std::abs(static_cast<double>(steps.stride)) * extent;
    }
    index.base = elements.at(op->getResult(0), Position(type.getRank()));
    if (index.base && reach < maxReach)
      known[op->getResult(0)] = index;
  });
}

} // namespace tilec
