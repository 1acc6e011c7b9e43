//===- SlowPaths.cpp - What a scheduled kernel does the slow way, and why -===//
#include "explain/SlowPaths.h"

#include "explain/Resources.h"
#include "passes/analysis/Facts.h"

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilec::explain {

void SlowPaths::find(func::FuncOp kernel) const {
  kernel.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<sm::WgmmaOp, sm::MmaOp, sm::FmaProductOp>([&](auto) { checkProduct(op); })
        .Case([&](sm::CopyOp copy) { checkCopy(copy); })
        .Case([&](sm::ReceiveOp receive) { checkRing(receive); })
        .Case<tile::LoadOp, tile::StoreOp>([&](auto access) { checkVectors(op, access.getMask()); })
        .Case([&](tile::AtomicOp atomic) { checkAtomic(atomic); })
        .Case<tile::PrintOp, tile::AssertOp>([&](auto) { checkDriverCall(op); })
        .Case<sm::WriteOp, sm::GatherOp>([&](auto) { checkExchange(op); });
  });
  checkRegisters(kernel);
}

void SlowPaths::report(Location location, const Twine &what, const Cause &cause) const {
  bool hasRemedy = !cause.remedy.empty() && !(isDerived && cause.remedyIsForKernels);
  emitRemark(location, what + ", because " + cause.reason + (hasRemedy ? "; " + cause.remedy : ""));
}

const manifest::Argument &SlowPaths::argumentBehind(Value view) const {
  return explain::argumentBehind(signature, view);
}

std::string SlowPaths::nameOf(Value view) const {
  const std::string &name = argumentBehind(view).name;
  return name.empty() ? "a temporary" : "`" + name + "`";
}

bool SlowPaths::isInLoop(Operation *op) {
  auto loop = op->getParentOfType<LoopLikeOpInterface>();
  return loop && !loop->hasAttr(programLoopName);
}

} // namespace tilec::explain
