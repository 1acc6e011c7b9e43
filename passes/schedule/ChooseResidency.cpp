//===- ChooseResidency.cpp - Keep several small blocks on a multiprocessor ===//
//
// A block with small tiles spends most of an iteration waiting: for a product, a
// shuffle or a signal. So a persistent kernel gets as many blocks on each multiprocessor
// as fit, and they fill each other's waits. It gives up no stage of a ring for that.
//
// Skips: a kernel that might spill from the registers that it would have left.
//
//===----------------------------------------------------------------------===//
#include "dialects/sm/WgmmaPlan.h"
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Registers.h"
#include "passes/analysis/Roles.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_CHOOSERESIDENCY
#include "passes/Passes.h.inc"

namespace {

/// Whether `op` becomes a long routine for each element, whose registers no tile shows.
bool isRoutine(Operation *op) {
  bool isDouble = llvm::any_of(op->getResultTypes(),
                               [](Type type) { return getElementTypeOrSelf(type).isF64(); });
  return isa<math::SinOp, math::CosOp, math::TanOp>(op) ||
         (isDouble &&
          (isa<math::MathDialect>(op->getDialect()) || isa<arith::DivFOp, arith::RemFOp>(op)));
}

struct ChooseResidency : impl::ChooseResidencyBase<ChooseResidency> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    if (!kernel->hasAttr(persistentName) ||
        kernel.walk([](Operation *op) { return WalkResult(failure(isRoutine(op))); })
            .wasInterrupted())
      return;
    auto bytes = kernel->getAttrOfType<IntegerAttr>(sm::sharedBytesName);
    int blocks = std::min(sm::targetOf(kernel).blocksWith(bytes ? bytes.getInt() : 0),
                          sm::maxGroups * sm::warpsPerGroup / sm::numWarpsOf(kernel));
    int64_t needed = peakRegistersOf(kernel) + spareRegisters;
    auto warpsIn = [&](int blocks) {
      return blocks * (sm::numWarpsOf(kernel) + producerWarpsOf(kernel, blocks));
    };
    while (blocks > 1 && sm::registersAmong(warpsIn(blocks)) < needed)
      --blocks;
    if (blocks > 1)
      kernel->setAttr(residentName, Builder(kernel).getI32IntegerAttr(blocks));
  }
};

} // namespace
} // namespace tilec
