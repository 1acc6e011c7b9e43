//===- Extents.cpp - Gives a func's named extents their values ------------===//
#include "interpreter/Machine.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace tilec::interpreter {
namespace {

void eraseUnused(ModuleOp module) {
  module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (!isa<ModuleOp>(op) && isOpTriviallyDead(op))
      op->erase();
  });
}

OwningOpRef<ModuleOp> asKernel(tile::FuncOp func) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(func.getLoc());
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  auto kernel =
      func::FuncOp::create(builder, func.getLoc(), func.getSymName(),
                           builder.getFunctionType(func.getBody()->getArgumentTypes(), {}));
  IRMapping mapping;
  func.getRegion().cloneInto(&kernel.getBody(), mapping);
  builder.setInsertionPointToEnd(&kernel.front());
  func::ReturnOp::create(builder, func.getLoc());
  return module;
}

} // namespace

Expected<OwningOpRef<ModuleOp>> withExtents(ModuleOp module, std::span<const int64_t> extents) {
  OwningOpRef<ModuleOp> copy = asKernel(*module.getOps<tile::FuncOp>().begin());
  eraseUnused(*copy);
  bool fits = true;
  // The ragged ones wait for their rounds.
  DenseSet<int64_t> ragged;
  copy->walk([&](Operation *op) {
    if (auto length = dyn_cast<tile::RaggedOp>(op))
      ragged.insert(int64_t(length.getExtent()));
    if (auto loop = dyn_cast<tile::ParallelOp>(op);
        loop && tile::isNamed(int64_t(loop.getRounds())))
      loop.setRounds(std::max<int64_t>(extents[-1 - int64_t(loop.getRounds())], 0));
    for (Value result : op->getResults()) {
      SmallVector<int64_t> shape(tile::shapeOf(result.getType()));
      double count = 1;
      for (int64_t &extent : shape) {
        if (tile::isNamed(extent) && !ragged.contains(extent))
          extent = std::max<int64_t>(extents[-1 - extent], 0);
        count *= double(std::max<int64_t>(extent, 1));
      }
      fits &= count <= double(maxCells);
      result.setType(tile::typeOf(shape, getElementTypeOrSelf(result)));
    }
  });
  if (!fits)
    return Error{ErrorCode::Program, "the func's tensors are too large for the interpreter, which "
                                     "holds each of them whole"};
  return copy;
}

} // namespace tilec::interpreter
