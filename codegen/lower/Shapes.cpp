//===- Shapes.cpp - Lowers the ops that make and rearrange tiles ----------===//
//
// Layouts were chosen so that none of these moves data between threads.
//
//===----------------------------------------------------------------------===//
#include "passes/analysis/Shapes.h"
#include "codegen/lower/Thread.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

Values lowerIota(Thread &thread, tile::IotaOp op) {
  Placement placement = thread.placementOf(op);
  Int origin = thread.originIn(placement)[op.getAxis()];
  origin = origin.zeroExtended(op.getType().getElementTypeBitWidth());
  Values registers;
  for (int64_t i = 0; i < placement.numRegisters(); ++i)
    registers.push_back(origin + placement.offsetOf(i)[op.getAxis()]);
  return registers;
}

Values lowerBelow(Thread &thread, tile::BelowOp op) {
  constexpr int64_t reach = int64_t{1} << 30;
  Placement placement = thread.placementOf(op);
  Int room = thread.integer(op.getBound()).clamped(-reach, reach).to(32);
  for (auto [slope, origin] : llvm::zip(op.getSlopes(), thread.originIn(placement)))
    room = room - origin * slope;
  Values registers;
  for (int64_t i = 0; i < placement.numRegisters(); ++i) {
    int64_t height = 0;
    for (auto [slope, offset] : llvm::zip(op.getSlopes(), placement.offsetOf(i)))
      height += slope * offset;
    registers.push_back(room > static_cast<int32_t>(height));
  }
  return registers;
}

/// Picks each register of the result from those of the source.
Values rename(Thread &thread, Operation *op, ArrayRef<int> sourceAxes) {
  Placement from = thread.placementOf(op->getOperand(0)), to = thread.placementOf(op->getResult(0));
  Values source = thread.get(op->getOperand(0)), registers;
  for (int64_t i = 0; i < to.numRegisters(); ++i) {
    sm::Coordinates at(from.shape.size(), 0);
    for (auto [axis, offset] : llvm::zip(sourceAxes, to.offsetOf(i)))
      if (axis >= 0)
        at[axis] = offset;
    // Only padding can be missing, and any value will do for that.
    registers.push_back(source[std::max<int64_t>(from.layout.registerAt(at), 0)]);
  }
  return registers;
}

} // namespace

bool lowerShapes(Thread &thread, Operation *op) {
  if (auto iota = dyn_cast<tile::IotaOp>(op))
    thread.set(iota, lowerIota(thread, iota));
  else if (auto below = dyn_cast<tile::BelowOp>(op))
    thread.set(below, lowerBelow(thread, below));
  else if (auto splat = dyn_cast<tile::SplatOp>(op))
    thread.set(splat,
               Values(thread.placementOf(splat).numRegisters(), thread.get(splat.getSource())[0]));
  else if (auto convert = dyn_cast<sm::ConvertOp>(op))
    thread.set(convert,
               rename(thread, op, llvm::to_vector(llvm::seq<int>(convert.getType().getRank()))));
  else if (auto axes = sourceAxesOf(op))
    thread.set(op->getResult(0), rename(thread, op, *axes));
  else
    return false;
  return true;
}

} // namespace tilec::codegen
