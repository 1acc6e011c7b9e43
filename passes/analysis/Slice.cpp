//===- Slice.cpp - The part of a kernel that some scalars need ------------===//
#include "passes/analysis/Slice.h"

#include "passes/analysis/Facts.h"
#include "passes/analysis/Roles.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec {
namespace {

/// The values that `value`, which control flow gives, stands or falls with: its other names, and
/// all that may be passed as it.
SmallVector<Value> partnersOf(Value value, Operation *op) {
  auto argument = dyn_cast<BlockArgument>(value);
  unsigned place = argument ? argument.getArgNumber() : cast<OpResult>(value).getResultNumber();
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return {branch.thenYield().getOperand(place), branch.elseYield().getOperand(place)};
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    if (value == loop.getInductionVar())
      return {};
    place -= argument ? 1 : 0;
    return {loop.getResult(place), loop.getRegionIterArg(place), loop.getInitArgs()[place],
            loop.getYieldedValues()[place]};
  }
  auto loop = cast<scf::WhileOp>(op);
  if (argument && argument.getOwner() == loop.getBeforeBody())
    return {loop.getInits()[place], loop.getYieldOp().getOperand(place)};
  return {loop.getResult(place), loop.getAfterArguments()[place],
          loop.getConditionOp().getArgs()[place]};
}

/// What `operand`, of a loop, a branch or one of their terminators, is passed as. It is null for a
/// bound or a condition.
Value receiverOf(OpOperand &operand) {
  Operation *op = operand.getOwner(), *parent = op->getParentOp();
  unsigned place = operand.getOperandNumber();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return loop.getTiedLoopResult(&operand);
  if (auto loop = dyn_cast<scf::WhileOp>(isa<scf::YieldOp>(op) ? parent : op))
    return loop.getBeforeArguments()[place];
  if (isa<scf::YieldOp>(op))
    return parent->getResult(place);
  return isa<scf::ConditionOp>(op) && place > 0 ? parent->getResult(place - 1) : Value();
}

} // namespace

void Slice::addControl(Operation *op) {
  addShells(op->getParentOp());
  drain();
}

void Slice::add(Operation *op) {
  ops.insert(op);
  llvm::append_range(work, scalarsOf(op));
  llvm::copy_if(op->getOperands(), std::back_inserter(work),
                [](Value operand) { return isa<tile::ViewType>(operand.getType()); });
  addControl(op);
}

void Slice::addShells(Operation *op) {
  for (; !isa<func::FuncOp>(op) && shells.insert(op).second; op = op->getParentOp())
    if (auto loop = dyn_cast<scf::ForOp>(op))
      work.append(
          {loop.getInductionVar(), loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      work.push_back(branch.getCondition());
    else if (auto repeat = dyn_cast<scf::WhileOp>(op))
      work.push_back(repeat.getConditionOp().getCondition());
    else
      repeatable = false;
}

void Slice::drain() {
  while (repeatable && !work.empty())
    if (Value value = work.pop_back_val(); values.insert(value).second)
      visit(value);
}

void Slice::visit(Value value) {
  Operation *op = value.getDefiningOp();
  op = op ? op : value.getParentBlock()->getParentOp();
  if (isa<TensorType>(value.getType())) {
    repeatable = false;
  } else if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op)) {
    work.append(partnersOf(value, op));
    addShells(op);
  } else if (!isa<func::FuncOp>(op)) {
    repeatable &= tilec::isRepeatable(op);
    ops.insert(op);
    llvm::append_range(work, op->getOperands());
    addShells(op->getParentOp());
  }
}

void Slice::copy(Block &block, OpBuilder b) {
  for (Operation &op : block)
    if (ops.contains(&op))
      b.clone(op, copies);
    else if (shells.contains(&op))
      copyShell(&op, b);
}

void Slice::copyShell(Operation *op, OpBuilder &b) {
  auto isNeeded = [&](Value value) { return values.contains(value); };
  auto operandsOf = [&](Operation *user) {
    SmallVector<Value> operands;
    for (OpOperand &operand : user->getOpOperands())
      if (Value receiver = receiverOf(operand); !receiver || isNeeded(receiver))
        operands.push_back(copies.lookupOrDefault(operand.get()));
    return operands;
  };
  auto results = llvm::filter_to_vector(ValueRange(op->getResults()), isNeeded);
  OperationState state(op->getLoc(), op->getName(), operandsOf(op), ValueRange(results).getTypes());
  for (Region &region : op->getRegions()) {
    Region *shell = state.addRegion();
    if (region.empty())
      continue;
    Block &block = shell->emplaceBlock();
    for (Value argument : llvm::make_filter_range(region.getArguments(), isNeeded))
      copies.map(argument, block.addArgument(argument.getType(), argument.getLoc()));
    OpBuilder inside(op->getContext());
    inside.setInsertionPointToEnd(&block);
    copy(region.front(), inside);
    Operation *end = region.front().getTerminator();
    inside.create(OperationState(end->getLoc(), end->getName(), operandsOf(end), {}));
  }
  Operation *shell = b.create(state);
  if (op->hasAttr(programLoopName))
    shell->setAttr(programLoopName, b.getUnitAttr());
  copies.map(results, shell->getResults());
}

} // namespace tilec
