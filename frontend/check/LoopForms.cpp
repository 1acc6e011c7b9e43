//===- LoopForms.cpp - The forms that a run-time loop takes in IR ---------===//
#include "frontend/check/LoopForms.h"

#include "mlir/IR/Matchers.h"

namespace tilec::frontend {

bool mayBeHuge(mlir::Value stop, mlir::ValueRange dimensions) {
  constexpr size_t maxValues = 256;
  llvm::SetVector<mlir::Value> sources;
  sources.insert(stop);
  for (size_t i = 0; i < sources.size() && i < maxValues; ++i) {
    mlir::Value value = sources[i];
    mlir::Operation *op = value.getDefiningOp();
    if (mlir::getElementTypeOrSelf(value).isInteger(32) ||
        mlir::getElementTypeOrSelf(value).getIntOrFloatBitWidth() < 32 ||
        llvm::is_contained(dimensions, value))
      continue;
    if (llvm::APInt known; mlir::matchPattern(value, mlir::m_ConstantInt(&known))) {
      if (!known.isSignedIntN(50))
        return true;
    } else if (auto loop = scf::getForInductionVarOwner(value);
               loop && loop.getInductionVar() == value) {
      sources.insert_range(loop->getOperands().take_front(2));
    } else if (op && value.getType().isInteger() && mlir::isa<scf::IfOp>(op)) {
      for (mlir::Region &arm : op->getRegions())
        sources.insert(
            arm.front().back().getOperand(mlir::cast<mlir::OpResult>(value).getResultNumber()));
    } else if (op && !op->getNumRegions() && mlir::isPure(op) &&
               mlir::getElementTypeOrSelf(value).isInteger()) {
      sources.insert_range(op->getOperands());
    } else {
      return true;
    }
  }
  return sources.size() > maxValues;
}

Tile iterations(Emitter &emitter, const Value &start, const Value &stop, const Value &step) {
  auto ir = [&](const Value &value) { return asTile(emitter, value).ir; };
  mlir::Value rises = ir(binary(emitter, Op::Greater, step, Number::of(0)));
  Tile low{DType::I64, emitter.select(rises, ir(start), ir(stop))};
  Tile high{DType::I64, emitter.select(rises, ir(stop), ir(start))};
  Value distance = binary(emitter, Op::Subtract, binary(emitter, Op::Max, high, low), low);
  Value count = binary(emitter, Op::CeilDiv, cast(emitter, distance, DType::U64),
                       cast(emitter, unary(emitter, Op::Abs, step), DType::U64));
  return cast(emitter, binary(emitter, Op::Min, count, Number::of(INT64_MAX)), DType::I64);
}

scf::WhileOp makeWhile(Emitter &emitter, mlir::ValueRange initial) {
  auto empty = [](auto &, auto, auto) {};
  return emitter.create<scf::WhileOp>(mlir::TypeRange(initial), initial, empty, empty);
}

scf::WhileOp asWhile(Emitter &emitter, scf::ForOp loop) {
  mlir::Operation *yield = loop.getBody()->getTerminator();
  emitter.builder.setInsertionPoint(yield);
  yield->insertOperands(0, emitter.map<arith::AddIOp>(loop.getInductionVar(), loop.getStep()));
  llvm::SmallVector<mlir::Value> initial = {loop.getLowerBound()};
  llvm::append_range(initial, loop.getInitArgs());
  emitter.builder.setInsertionPoint(loop);
  scf::WhileOp result = makeWhile(emitter, initial);
  result.getAfter().takeBody(loop.getRegion());
  emitter.builder.setInsertionPointToEnd(result.getBeforeBody());
  mlir::ValueRange state = result.getBeforeArguments();
  emitter.create<scf::ConditionOp>(
      emitter.compare(arith::CmpIPredicate::slt, state[0], loop.getUpperBound()), state);
  loop.erase();
  return result;
}

scf::WhileOp withExit(Emitter &emitter, scf::WhileOp loop, llvm::ArrayRef<mlir::Value> exports) {
  emitter.builder.setInsertionPoint(loop);
  llvm::SmallVector<mlir::Value> initial(loop.getInits());
  size_t carried = initial.size();
  for (mlir::Value value : exports) {
    initial.push_back(emitter.zerosLike(value));
    loop.getAfterBody()->addArgument(value.getType(), emitter.location());
  }
  loop.getYieldOp()->insertOperands(carried, exports);
  scf::WhileOp result = makeWhile(emitter, initial);
  result.getAfter().takeBody(loop.getAfter());

  emitter.builder.setInsertionPointToEnd(result.getBeforeBody());
  mlir::ValueRange state = result.getBeforeArguments();
  mlir::Value never = emitter.constant(DType::Bool, 0);
  auto test =
      emitter.create<scf::IfOp>(mlir::TypeRange(never.getType()), state[carried], true, true);
  emitter.create<scf::ConditionOp>(test.getResult(0), state);
  emitter.builder.setInsertionPointToEnd(test.thenBlock());
  emitter.create<scf::YieldOp>(never);
  for (auto [old, value] : llvm::zip(loop.getBeforeArguments(), state))
    old.replaceAllUsesWith(value);
  scf::ConditionOp condition = loop.getConditionOp();
  test.elseBlock()->getOperations().splice(test.elseBlock()->end(),
                                           loop.getBeforeBody()->getOperations());
  emitter.builder.setInsertionPointToEnd(test.elseBlock());
  emitter.create<scf::YieldOp>(condition.getCondition());
  condition.erase();
  loop.erase();
  return result;
}

} // namespace tilec::frontend
