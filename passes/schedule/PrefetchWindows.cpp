//===- PrefetchWindows.cpp - Bring large tiles into L2 before their loads -===//
//
// Every multiprocessor reaches its epilogue at once, and would wait for DRAM with its tensor
// cores idle. So the producer asks for a part of each tile in each of the last iterations:
//
//   for k { copy a, b }; r = load x[m, n]
//     =>  for k { copy a, b; if left < 8 { prefetch x[m + 16 * left, n] } }; r = load x[m, n]
//
// Skips: a tile that TMA cannot take, or whose place depends on memory or on a carried value.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Roles.h"
#include "passes/analysis/Scalars.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_PREFETCHWINDOWS
#include "passes/Passes.h.inc"

namespace {

constexpr int64_t partBytes = 8192;

int64_t bytesOf(const Access &access) {
  return llvm::product_of(access.shape) * sm::bytesOf(access.element);
}

bool suitsTma(tile::LoadOp load) {
  Access access(load);
  int inner = access.contiguousAxis();
  auto isNamedOnce = [&](int axis) { return llvm::count(access.window, axis) == 1; };
  return inner >= 0 && !load.getMask() && isNarrow(load) && access.movesInVectors(inner) &&
         access.indices.size() <= sm::maxBoxAxes && bytesOf(access) >= partBytes &&
         access.shape[inner] * sm::bytesOf(access.element) % sm::vectorBytes == 0 &&
         llvm::all_of(llvm::seq<int>(access.shape.size()), isNamedOnce);
}

/// The ops of its block, from `first` on, that say where `load` reads; or nothing, if they are not
/// only arithmetic.
std::optional<SmallVector<Operation *>> placeOf(tile::LoadOp load, Operation *first) {
  SmallVector<Value> needed(load.getIndices());
  needed.push_back(load.getView());
  SetVector<Operation *> sources = sourcesOf(needed);
  SmallVector<Operation *> slice;
  for (Operation *op = first; op != load; op = op->getNextNode())
    if (sources.contains(op))
      slice.push_back(op);
  auto isPlain = [](Operation *op) {
    return !op->getNumRegions() && isMemoryEffectFree(op) && isRepeatable(op);
  };
  return llvm::all_of(slice, isPlain) ? std::optional(slice) : std::nullopt;
}

void prefetchEpilogue(scf::ForOp loop) {
  for (Operation *op = loop->getNextNode(); op && !isa<scf::ForOp>(op); op = op->getNextNode()) {
    auto load = dyn_cast<tile::LoadOp>(op);
    auto slice = load && suitsTma(load) ? placeOf(load, loop) : std::nullopt;
    if (!slice || !llvm::all_of(sourcesOf(load.getIndices()), isRepeatable))
      continue;
    ImplicitLocOpBuilder b(load.getLoc(), loop.getBody()->getTerminator());
    IRMapping copies;
    for (Operation *each : *slice)
      b.clone(*each, copies);
    Access access(load);
    access.view = copies.lookupOrDefault(access.view);
    for (Value &index : access.indices)
      index = copies.lookupOrDefault(index);
    int axis = access.contiguousAxis() == 0 ? int(access.shape.size()) - 1 : 0;
    int64_t parts = 1;
    for (; access.shape.size() > 1 && access.shape[axis] % 2 == 0 && bytesOf(access) > partBytes;
         parts *= 2)
      access.shape[axis] /= 2;
    auto number = [&](int64_t value) { return arith::ConstantIntOp::create(b, value, 64); };
    Value last = arith::SubIOp::create(b, loop.getUpperBound(), number(1));
    Value left = arith::DivUIOp::create(b, arith::SubIOp::create(b, last, loop.getInductionVar()),
                                        loop.getStep());
    Value isDue = arith::CmpIOp::create(b, arith::CmpIPredicate::ult, left, number(parts));
    b.setInsertionPoint(scf::IfOp::create(b, isDue).thenYield());
    Value &index = access.indices[llvm::find(access.window, axis) - access.window.begin()];
    index =
        arith::AddIOp::create(b, index, arith::MulIOp::create(b, left, number(access.shape[axis])));
    sm::PrefetchOp::create(b, access.view, access.indices, access.window, access.shape);
  }
}

struct PrefetchWindows : impl::PrefetchWindowsBase<PrefetchWindows> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    if (!sm::targetOf(kernel).code.hasTma)
      return;
    kernel.walk([&](scf::ForOp loop) {
      if (!loop.getInductionVar().getType().isInteger(64) || loop->hasAttr(programLoopName))
        return;
      auto isProduced = [](sm::CopyOp copy) { return roleOf(copy) == Role::Producer; };
      if (llvm::any_of(loop.getOps<sm::CopyOp>(), isProduced))
        prefetchEpilogue(loop);
    });
  }
};

} // namespace
} // namespace tilec
