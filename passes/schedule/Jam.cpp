//===- Jam.cpp - Starting two iterations' products together ---------------===//
#include "passes/schedule/Jam.h"

#include "passes/analysis/Facts.h"
#include "passes/analysis/Registers.h"
#include "passes/analysis/Shapes.h"
#include "passes/schedule/Stages.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec {
namespace {

/// A pair holds two stages, and leaves as many for the copies.
constexpr uint64_t leastStages = 4;

/// Whether `op` may run before the end of the iteration before, and holds no tile meanwhile.
bool canRunEarly(Operation *op, scf::ForOp loop) {
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  if (llvm::any_of(loop.getRegionIterArgs(),
                   [&](Value carried) { return inputs.contains(carried); }))
    return false;
  if (auto copy = dyn_cast<sm::CopyOp>(op))
    return copy.getEngine() == sm::Engine::Tma;
  if (auto receive = dyn_cast<sm::ReceiveOp>(op))
    return sm::channelOf(receive).getStages() >= leastStages;
  if (auto load = dyn_cast<tile::LoadOp>(op))
    return isConstant(load.getView()) && fitsAheadInRegisters(load);
  return isMemoryEffectFree(op) && llvm::all_of(op->getResults(), [](Value result) {
           return fitsAheadInRegisters(result) || isZero(result);
         });
}

bool canJam(scf::ForOp loop, sm::WgmmaOp product) {
  func::FuncOp kernel = kernelOf(loop);
  if (product->getParentOp() != loop || product.getPromotes() || !isZero(product.getAcc()) ||
      !isa<sm::BufferType>(product.getLhs().getType()) || !getConstantIntValue(loop.getStep()) ||
      holds<sm::AllocOp>(loop))
    return false;
  return llvm::all_of(llvm::make_range(loop.getBody()->begin(), product->getIterator()),
                      [&](Operation &op) { return canRunEarly(&op, loop); }) &&
         peakRegistersOf(kernel) + registersOf(product) + spareRegisters <=
             registerBudgetOf(kernel);
}

} // namespace

bool jam(scf::ForOp loop, sm::WgmmaOp product) {
  if (!canJam(loop, product))
    return false;
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value first = loop.getLowerBound(), step = loop.getStep();
  Value twice = b.createOrFold<arith::AddIOp>(step, step);
  Value span =
      arith::SubIOp::create(b, arith::MaxSIOp::create(b, loop.getUpperBound(), first), first);
  span = arith::AddIOp::create(
      b, span, arith::ConstantIntOp::create(b, step.getType(), *getConstantIntValue(step) - 1));
  Value end = arith::AddIOp::create(
      b, first, arith::MulIOp::create(b, arith::DivUIOp::create(b, span, twice), twice));
  auto pairs = scf::ForOp::create(b, first, end, twice, loop.getInitArgs());
  loop.setLowerBound(end);
  loop.getInitArgsMutable().assign(pairs.getResults());

  b.setInsertionPointToStart(pairs.getBody());
  std::array<IRMapping, 2> copies;
  copies[0].map(loop.getInductionVar(), pairs.getInductionVar());
  copies[1].map(loop.getInductionVar(), arith::AddIOp::create(b, pairs.getInductionVar(), step));
  Block *body = loop.getBody();
  Block::iterator rest = std::next(waitOf(product)->getIterator());
  for (IRMapping &each : copies)
    for (Operation &op : llvm::make_range(body->begin(), rest))
      b.clone(op, each);
  copies[0].lookup(product.getOperation())->setAttr(leadsName, b.getUnitAttr());
  SmallVector<Value> carried(pairs.getRegionIterArgs());
  for (IRMapping &each : copies) {
    each.map(loop.getRegionIterArgs(), carried);
    for (Operation &op : llvm::make_range(rest, std::prev(body->end())))
      b.clone(op, each);
    carried = llvm::map_to_vector(loop.getYieldedValues(),
                                  [&](Value value) { return each.lookupOrDefault(value); });
  }
  if (!carried.empty())
    scf::YieldOp::create(b, carried);
  return true;
}

} // namespace tilec
