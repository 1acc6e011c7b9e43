//===- Branches.cpp - `if`, conditional expressions, short circuits -------===//
#include "frontend/check/Checker.h"
#include "frontend/check/Variables.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilec::frontend {
namespace {

namespace scf = mlir::scf;

/// An `scf.if` whose results are found only after both of its arms have been emitted.
class Branch {
public:
  Branch(Emitter &emitter, const Tile &condition)
      : emitter(emitter), condition(condition),
        draft(emitter.create<scf::IfOp>(mlir::TypeRange(), condition.ir, true, true)) {}

  /// Goes on emitting at the end of one arm.
  void enter(bool arm) {
    emitter.builder.setInsertionPointToEnd(&draft->getRegion(arm ? 0 : 1).front());
  }

  /// Gives the arms' values the same types, as a variable needs. False if there are none such.
  bool unify(Value &ifTrue, Value &ifFalse) {
    // Constants go before the branch, where both arms see them.
    emitter.builder.setInsertionPoint(draft);
    conform(emitter, ifTrue, ifFalse);
    return conform(emitter, ifFalse, ifTrue) && conform(emitter, ifTrue, ifFalse);
  }

  /// Ends the branch, and returns the value that is `ifTrue` or `ifFalse`, which are unified.
  Value finish(Value ifTrue, Value ifFalse) {
    llvm::SmallVector<Tile *> results;
    std::array<llvm::SmallVector<mlir::Value>, 2> yields;
    for (auto [a, b] : llvm::zip_equal(tilesOf(ifTrue), tilesOf(ifFalse))) {
      if (a->ir == b->ir)
        continue;
      a->symbol =
          Symbol::apply(Op::Select, a->type,
                        {emitter.symbolOf(condition), emitter.symbolOf(*a), emitter.symbolOf(*b)});
      results.push_back(a);
      yields[true].push_back(a->ir);
      yields[false].push_back(b->ir);
    }
    for (bool arm : {true, false}) {
      enter(arm);
      emitter.create<scf::YieldOp>(yields[arm]);
    }
    emitter.builder.setInsertionPointAfter(draft);
    auto op = emitter.create<scf::IfOp>(mlir::TypeRange(mlir::ValueRange(yields[true])),
                                        condition.ir, false, false);
    op.getThenRegion().takeBody(draft.getThenRegion());
    op.getElseRegion().takeBody(draft.getElseRegion());
    draft.erase();
    for (auto [tile, result] : llvm::zip_equal(results, op.getResults()))
      tile->ir = result;
    return ifTrue;
  }

private:
  Emitter &emitter;
  Tile condition;
  scf::IfOp draft;
};

} // namespace

Value Checker::choose(const Value &condition, Thunk ifTrue, Thunk ifFalse) {
  if (std::optional<Number> known = condition.constant()) {
    Value chosen = known->integer() ? ifTrue() : ifFalse();
    // Fixing a dimension with `-D` must not change the type of `1 if N > 4 else 2`.
    if (condition.is<Tile>())
      settle(emitter, chosen);
    return chosen;
  }
  Branch branch(emitter, *condition.as<Tile>());
  std::array<Value, 2> values;
  for (bool arm : {true, false}) {
    branch.enter(arm);
    values[arm] = arm ? ifTrue() : ifFalse();
  }
  if (values[true].isNumeric() && values[false].isNumeric()) {
    DType type = commonType(emitter, values, Promotion::Keep);
    Shape shape = emitter.broadcastShape(values[true].shape(), values[false].shape());
    for (bool arm : {true, false}) {
      branch.enter(arm);
      Tile tile = promote(emitter, values[arm], type);
      tile.ir = emitter.broadcast(tile.ir, shape);
      values[arm] = tile;
    }
  } else if (!branch.unify(values[true], values[false])) {
    emitter.fail(Mistake::Type, "a run-time condition cannot choose between " +
                                    describe(values[true]) + " and " + describe(values[false]));
  }
  return branch.finish(values[true], values[false]);
}

void Checker::executeIf(const Statement &statement) {
  Value condition = truthOf(evaluate(statement.exprs[0]));
  if (const auto *number = condition.as<Number>())
    return execute(number->integer() ? statement.body : statement.otherwise);

  std::set<std::string> names = assignedNames(statement);
  auto settleAll = [&] {
    for (const std::string &name : names)
      if (auto found = frame->variables.find(name); found != frame->variables.end())
        settle(emitter, found->second);
  };
  settleAll();
  if (std::optional<Number> known = condition.constant()) {
    execute(known->integer() ? statement.body : statement.otherwise);
    return settleAll();
  }

  llvm::SaveAndRestore open(frame->runTimeBlocks, frame->runTimeBlocks + 1);
  Branch branch(emitter, *condition.as<Tile>());
  std::array<Scope, 2> scopes = {frame->variables, frame->variables};
  for (bool arm : {true, false}) {
    branch.enter(arm);
    std::swap(frame->variables, scopes[arm]);
    execute(arm ? statement.body : statement.otherwise);
    std::swap(frame->variables, scopes[arm]);
  }

  Tuple ifTrue, ifFalse;
  std::vector<std::string> merged;
  for (const std::string &name : names) {
    if (!scopes[true].contains(name) && !scopes[false].contains(name))
      continue;
    Value &a = scopes[true].try_emplace(name, notAlwaysSet).first->second;
    Value &b = scopes[false].try_emplace(name, notAlwaysSet).first->second;
    if (a.is<Unset>() || b.is<Unset>()) {
      frame->variables[name] = a.is<Unset>() ? a : b;
    } else if (!branch.unify(a, b)) {
      frame->variables[name] =
          Unset{Mistake::Variable, "is " + describe(a) + " on one side of the branch on line " +
                                       std::to_string(statement.place.line) + ", and " +
                                       describe(b) + " on the other"};
    } else {
      merged.push_back(name);
      ifTrue.push_back(a);
      ifFalse.push_back(b);
    }
  }
  Value results = branch.finish(ifTrue, ifFalse);
  for (auto [name, value] : llvm::zip_equal(merged, *results.as<Tuple>()))
    frame->variables[name] = value;
}

} // namespace tilec::frontend
