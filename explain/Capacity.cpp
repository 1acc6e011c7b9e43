//===- Capacity.cpp - Tiles that outgrow registers or shared memory -------===//
//
// Only `ptxas` knows what spills. This counts just the tiles that must be held
// whole, so it warns of a spill only where there is sure to be one.
//
//===----------------------------------------------------------------------===//
#include "dialects/sm/WgmmaPlan.h"
#include "dialects/tile/Scans.h"
#include "explain/SlowPaths.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec::explain {
namespace {

int64_t registersOf(Value value) {
  auto tile = dyn_cast<RankedTensorType>(value.getType());
  return tile ? sm::layoutOf(tile).numRegisters() * tile.getElementTypeBitWidth() / 32 : 0;
}

int64_t registersOfAThread(func::FuncOp kernel) {
  constexpr int most = 255;
  int warps = sm::numWarpsOf(kernel) / sm::clusterOf(kernel);
  if (!kernel.getOps<sm::RolesOp>().empty())
    return sm::consumerRegisters(warps / sm::warpsPerGroup);
  return std::min(most, sm::registersPerBlock / (warps * sm::warpSize));
}

bool isProduct(Operation *op) { return isa<sm::WgmmaOp, sm::MmaOp, sm::FmaProductOp>(op); }

/// The registers that each thread holds across `op`, at the least.
int64_t heldAcross(Operation *op) {
  if (isProduct(op) || isa<tile::ScanOp>(op))
    return registersOf(op->getResult(0));
  // A tile that is also used for something else outlasts its reduction.
  if (isa<tile::ReduceOp, sm::WarpReduceOp>(op))
    return op->getOperand(0).hasOneUse() ? 0 : registersOf(op->getOperand(0));
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  if (!loop)
    return 0;
  int64_t carried = 0, fresh = 0;
  for (Value value : loop.getInits())
    carried += registersOf(value);
  op->walk([&](Operation *inner) {
    if (isProduct(inner) && isZero(inner->getOperand(2)))
      fresh = std::max(fresh, heldAcross(inner));
  });
  return carried + fresh;
}

} // namespace

void SlowPaths::checkRegisters(func::FuncOp kernel) const {
  Operation *worst = kernel;
  int64_t needed = 0, available = registersOfAThread(kernel);
  kernel.walk([&](Operation *op) {
    if (int64_t held = heldAcross(op); held > needed)
      std::tie(worst, needed) = std::pair(op, held);
  });
  if (needed >= available)
    report(worst->getLoc(), "tiles spill to local memory here",
           {llvm::formatv("they take at least {0} registers of each thread, which has {1}", needed,
                          available),
            "use smaller tiles", true});
}

void SlowPaths::checkExchange(Operation *op) const {
  if (auto write = dyn_cast<sm::WriteOp>(op); write && write.getCorner())
    report(op->getLoc(), "this tile goes through shared memory in several rounds",
           {"it is rearranged, and is too large to go at once", "use smaller tiles", true});
  if (auto step = dyn_cast<NameLoc>(op->getLoc());
      step && isa<sm::GatherOp>(op) && step.getName() == tile::scanStepName)
    report(step.getChildLoc(), "each step of this scan or reduction goes through shared memory",
           {"`combine` does more than work element by element on its arguments",
            "pass what else it needs in the tuple"});
}

} // namespace tilec::explain
