//===- Prefetch.cpp - Which copies can run ahead of their use -------------===//
#include "passes/analysis/Prefetch.h"

#include "dialects/sm/WgmmaPlan.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec {
namespace {

/// Whether another thread, running ahead, would get the same results from `op`.
bool isRepeatable(Operation *op) {
  if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) ||
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
    return false;
  if (auto load = dyn_cast<tile::LoadOp>(op))
    return isConstant(load.getView());
  return op->getNumRegions() || isMemoryEffectFree(op);
}

std::optional<Obstacle> obstacleToPipeline(sm::CopyOp copy) {
  auto loop = dyn_cast<scf::ForOp>(copy->getParentOp());
  if (!loop || loop->hasAttr(programLoopName))
    return Obstacle::Control;
  for (Operation *op : sourcesOf(copy.getIndices()))
    if (op == loop || (loop->isAncestor(op) && !isRepeatable(op)))
      return Obstacle::Place;
  return std::nullopt;
}

std::optional<Obstacle> obstacleToProducer(sm::CopyOp copy) {
  if (!Access(copy).fitsTma(copy.getBuffer().getType().getInner()))
    return Obstacle::NoBox;
  int numWarps = sm::numWarpsOf(copy);
  if (numWarps % sm::warpsPerGroup || numWarps > sm::maxGroups * sm::warpsPerGroup)
    return Obstacle::Warps;
  std::optional<SmallVector<Value>> controls = controlsOf(copy);
  if (!controls || !llvm::all_of(sourcesOf(*controls), isRepeatable))
    return Obstacle::Control;
  if (!llvm::all_of(sourcesOf(copy.getIndices()), isRepeatable))
    return Obstacle::Place;
  return std::nullopt;
}

} // namespace

std::optional<Obstacle> obstacleToChannel(sm::CopyOp copy) {
  sm::BufferType buffer = copy.getBuffer().getType();
  if (!isConstant(copy.getView()))
    return Obstacle::Written;
  if (!Access(copy).movesInVectors(buffer.getInner()))
    return Obstacle::NoVectors;
  if (!buffer.getSwizzle() || copy.getShape() != buffer.getShape())
    return Obstacle::Shape;
  return sm::targetOf(copy).code.hasTma ? obstacleToProducer(copy) : obstacleToPipeline(copy);
}

} // namespace tilec
