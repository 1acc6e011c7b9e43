//===- Roles.cpp - Which warps run an op, and what they need for it -------===//
#include "passes/analysis/Roles.h"

#include "passes/analysis/Facts.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec {

Role roleOf(Operation *op) {
  if (auto copy = dyn_cast<sm::CopyOp>(op))
    return copy.getEngine() == sm::Engine::Tma      ? Role::Producer
           : copy.getEngine() == sm::Engine::Movers ? Role::Movers
                                                    : Role::Consumer;
  if (isa<sm::PrefetchOp>(op))
    return Role::Producer;
  if (isa<sm::TransformOp>(op))
    return writesBuffer(op) ? Role::Consumer : Role::Movers;
  return isa<sm::ReceiveOp, sm::ReleaseOp>(op) ? readerOf(op->getOperand(0)) : Role::Consumer;
}

Role readerOf(Value channel) {
  for (Operation *receive : channel.getUsers())
    for (Operation *user : receive->getUsers())
      if (isa<sm::TransformOp>(user))
        return roleOf(user);
  return Role::Consumer;
}

int producerWarpsOf(func::FuncOp kernel, int blocks) {
  auto roles = kernel.getOps<sm::RolesOp>();
  if (roles.empty())
    return 0;
  return blocks > 1 && (*roles.begin()).getMovers().empty() ? 1 : sm::warpsPerGroup;
}

SmallVector<Value> scalarsOf(Operation *op) {
  SetVector<Value> all(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), all);
  return llvm::filter_to_vector(all, [](Value value) { return value.getType().isIntOrFloat(); });
}

bool isRepeatable(Operation *op) {
  if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) ||
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
    return false;
  if (auto load = dyn_cast<tile::LoadOp>(op))
    return isConstant(load.getView());
  return isa<RegionBranchOpInterface>(op) || isMemoryEffectFree(op);
}

bool writesBuffer(Operation *op) {
  if (auto copy = dyn_cast<sm::CopyOp>(op))
    return copy.getEngine() == sm::Engine::Threads;
  if (auto transform = dyn_cast<sm::TransformOp>(op))
    return isa<sm::BufferType>(transform.getTarget().getType());
  return isa<sm::WriteOp>(op);
}

} // namespace tilec
