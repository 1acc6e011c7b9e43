//===- SlowPaths.cpp - What lowering will do the slow way, and why --------===//
#include "explain/SlowPaths.h"

#include "codegen/lower/Atomics.h"
#include "explain/Resources.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Registers.h"
#include "passes/analysis/Shapes.h"
#include "passes/analysis/Steps.h"

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec::explain {
namespace {

/// Whether `op` loads a tile only to store it in one of a func's temporaries.
bool isAligningCopy(Operation *op, const manifest::Signature &signature) {
  if (!isa<tile::LoadOp>(op))
    return false;
  do {
    if (!op->hasOneUse())
      return false;
    op = *op->user_begin();
  } while (isa<sm::ConvertOp>(op) || sourceAxesOf(op));
  auto store = dyn_cast<tile::StoreOp>(op);
  return store && argumentBehind(signature, store.getView()).name.empty();
}

void checkVectors(Operation *op, Value mask, const manifest::Signature &signature) {
  Access access(op);
  // A func gives small tiles to a slice with a step, however much of its traffic that is.
  bool isStepped = factsOf(access.view).unitAxis < 0 && isa<tile::LoadOp>(op) &&
                   llvm::product_of(access.shape) >= 8 * sm::numWarpsOf(op) * sm::warpSize;
  if (!access.isLarge() && !isStepped)
    return;
  std::string what = nameOf(access.view) + (isa<tile::StoreOp>(op) ? " is written" : " is read") +
                     " one element at a time";
  if (isAligningCopy(op, signature))
    what = nameOf(access.view) + " takes an extra pass, which copies it singly so that the next "
                                 "kernel can read whole vectors";
  if (access.vectorWidth() == 1)
    remark(op, what, access.whyNoVectors());
  else if (isScattered(access))
    remark(op, what, {"another subscript changes along with the last"});
  else if (mask && stepsOf(mask, access.contiguousAxis()).followsData)
    remark(op, what + " where its mask changes within 16 bytes",
           {"that mask depends on data",
            isa<tile::LoadOp>(op) ? "read all of it, and choose with `where`" : "", true});
}

void checkAtomic(tile::AtomicOp atomic, const manifest::Signature &signature) {
  if (!codegen::swapsInALoop(atomic))
    return;
  bool addsFloats = atomic.getKind() == arith::AtomicRMWKind::addf;
  remark(
      atomic, "this atomic is a loop of compare-and-swap",
      addsFloats && keepsSubnormals(atomic)
          ? Cause{"the GPU's instruction flushes subnormals, which `--precise` forbids"}
          : Cause{llvm::formatv("the GPU has no instruction for it on `{0}`",
                                manifest::nameOf(argumentBehind(signature, atomic.getView()).type)),
                  addsFloats ? "add in `f32` or `f16`"
                             : "it has one for integers of 32 and 64 bits"});
}

bool isProduct(Operation *op) { return isa<sm::WgmmaOp, sm::MmaOp, sm::FmaProductOp>(op); }

/// The registers that each thread holds across `op`, at the least.
int64_t heldAcross(Operation *op) {
  if (isProduct(op) || isa<tile::ScanOp>(op))
    return registersOf(op->getResult(0));
  // A tile that is also used for something else outlasts its reduction.
  if (isa<tile::ReduceOp, sm::PartialReduceOp>(op))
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

/// Only `ptxas` knows what spills. This counts just the tiles that must be held whole, so it warns
/// of a spill only where there is sure to be one.
void checkRegisters(func::FuncOp kernel) {
  Operation *worst = kernel;
  int64_t needed = 0, available = registerBudgetOf(kernel);
  kernel.walk([&](Operation *op) {
    if (int64_t held = heldAcross(op); held > needed)
      std::tie(worst, needed) = std::pair(op, held);
  });
  if (needed >= available)
    remark(worst, "tiles spill to local memory here",
           tooLarge(llvm::formatv("they take at least {0} registers of each thread, which has {1}",
                                  needed, available)));
}

} // namespace

bool isScattered(const Access &access) {
  return llvm::any_of(access.indices, [&](Value index) {
    return !stepsOf(index, access.contiguousAxis()).isConstant();
  });
}

void remarkOnLowering(func::FuncOp kernel, const manifest::Signature &signature) {
  bool hasWgmma = holds<sm::WgmmaOp>(kernel);
  kernel.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case([&](sm::CopyOp copy) {
          if (!loopAround(copy) && !copy.isMapped() && copy.getEngine() == sm::Engine::Threads)
            checkVectors(op, {}, signature);
        })
        .Case<tile::LoadOp, tile::StoreOp>(
            [&](auto access) { checkVectors(op, access.getMask(), signature); })
        .Case([&](tile::AtomicOp atomic) { checkAtomic(atomic, signature); })
        .Case<tile::PrintOp, tile::AssertOp>([&](auto) {
          if (hasWgmma)
            remark(op, "each `wgmma` of this kernel waits for the one before it",
                   {"this line calls the driver", "move it to another kernel"});
        });
  });
  checkRegisters(kernel);
}

} // namespace tilec::explain
