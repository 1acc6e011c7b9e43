//===- Registers.cpp - What tiles take of a thread, and what it has -------===//
#include "passes/analysis/Registers.h"

#include "dialects/sm/WgmmaPlan.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Roles.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec {
namespace {

/// Whether the result of `op` only renames the registers of its operand.
bool isRenaming(Operation *op) {
  return op && (sourceAxesOf(op) || isa<tile::SplatOp, sm::PanelOp>(op));
}

/// The tiles that are live at one point, as a walk goes backwards.
struct Live {
  DenseSet<Value> tiles;
  int64_t registers = 0;

  void use(Value value) {
    while (isRenaming(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    if (!isa<TensorType>(value.getType()) || !tiles.insert(value).second)
      return;
    registers += registersOf(value);
    // A product reads its left operand until it is waited for.
    if (auto product = value.getDefiningOp<sm::WgmmaOp>())
      use(product.getLhs());
  }

  void define(ValueRange values) {
    for (Value value : values)
      registers -= tiles.erase(value) ? registersOf(value) : 0;
  }
};

/// A product that promotes its sums holds a piece of them twice.
int64_t extraRegistersOf(Operation *op) {
  constexpr int64_t piece = sm::wgmmaPromotedColumns * sm::wgmmaWarpRows / sm::warpSize;
  auto product = dyn_cast<sm::WgmmaOp>(op);
  return product && product.getPromotes() ? std::min(registersOf(product), piece) : 0;
}

/// The most that are live in `region`, if `live` are after it.
int64_t peakIn(Region &region, Live live) {
  int64_t peak = live.registers;
  for (Block &block : region)
    for (Operation &op : llvm::reverse(block)) {
      peak = std::max(peak, live.registers + extraRegistersOf(&op));
      live.define(op.getResults());
      auto useCaptured = [&] {
        visitUsedValuesDefinedAbove(op.getRegions(), [&](OpOperand *use) { live.use(use->get()); });
      };
      // What a loop captures is live throughout it, but in a branch only until its arm uses it.
      if (isa<LoopLikeOpInterface>(op))
        useCaptured();
      for (Region &inner : op.getRegions())
        peak = std::max(peak, peakIn(inner, live));
      useCaptured();
      for (Value operand : op.getOperands())
        live.use(operand);
    }
  return std::max(peak, live.registers);
}

} // namespace

int64_t registerBudgetOf(func::FuncOp kernel) {
  int warps = sm::numWarpsOf(kernel) / sm::clusterOf(kernel);
  if (llvm::any_of(kernel.getOps<sm::ChannelOp>(),
                   [](sm::ChannelOp ring) { return ring.getEngine() != sm::Engine::Pipeline; }))
    return sm::consumerRegisters(warps / sm::warpsPerGroup);
  return sm::registersAmong(warps);
}

int64_t widestInstructionOf(sm::WgmmaOp product) {
  func::FuncOp kernel = kernelOf(product);
  int blocks = residentBlocksOf(kernel);
  int atStart =
      sm::registersAmong(blocks * (sm::numWarpsOf(kernel) + producerWarpsOf(kernel, blocks)));
  ArrayRef<int64_t> shape = product.getType().getShape();
  int64_t columns = std::min(sm::WgmmaPlan(shape[0], shape[1], sm::numWarpsOf(kernel)).columns,
                             sm::wgmmaMaxColumns);
  bool fits = columns * sm::wgmmaWarpRows / sm::warpSize + spareRegisters <= atStart;
  return fits && !product.getPromotes() ? columns : std::min(columns, sm::wgmmaPromotedColumns);
}

int64_t peakRegistersOf(func::FuncOp kernel) { return peakIn(kernel.getBody(), {}); }

} // namespace tilec
