//===- Branches.cpp - `if`, conditional expressions, short circuits -------===//
#include "frontend/check/Branches.h"

#include "frontend/check/Expressions.h"
#include "frontend/check/Funcs.h"
#include "frontend/check/Statements.h"
#include "frontend/check/Variables.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilec::frontend {
namespace {

namespace scf = mlir::scf;

/// An `scf.if` whose results are found only after both of its arms have been emitted.
/// If the condition is a tile, or the entry a func, both arms run, and each element selects its
/// result.
class Branch {
public:
  Branch(Emitter &emitter, const Tile &condition)
      : emitter(emitter), condition(condition),
        draft(emitter.create<scf::IfOp>(
            mlir::TypeRange(), isElementwise() ? emitter.constant(DType::Bool, 1) : condition.ir,
            true, true)) {}

  /// Goes on emitting at the end of one arm.
  void enter(bool arm) {
    emitter.builder.setInsertionPointToEnd(&draft->getRegion(arm ? 0 : 1).front());
  }

  /// Gives the arms' values the same types, as a variable needs. False if there are none such.
  bool unify(Value &ifTrue, Value &ifFalse) {
    if (isElementwise()) {
      spread(true, ifTrue, ifFalse);
      spread(false, ifFalse, ifTrue);
    }
    // Constants go before the branch, where both arms see them.
    emitter.builder.setInsertionPoint(draft);
    conform(emitter, ifTrue, ifFalse);
    return conform(emitter, ifFalse, ifTrue) && conform(emitter, ifTrue, ifFalse);
  }

  /// The same for what an expression or a `return` gives, which is also promoted and broadcast.
  bool promote(std::array<Value, 2> &values) {
    if (!values[true].isNumeric() || !values[false].isNumeric())
      return unify(values[true], values[false]);
    DType type = commonType(emitter, values, Promotion::Keep);
    Shape shape = emitter.broadcastShape(values[true].shape(), values[false].shape());
    for (bool arm : {true, false}) {
      enter(arm);
      Tile tile = frontend::promote(emitter, values[arm], type);
      tile.ir = emitter.broadcast(tile.ir, shape);
      values[arm] = tile;
    }
    return true;
  }

  /// What an arm gives for `value`, the other arm's, when nothing will look at it.
  Value standIn(Value value) {
    emitter.builder.setInsertionPoint(draft);
    for (Tile *tile : tilesOf(value))
      if (draft->isAncestor(tile->ir.getParentBlock()->getParentOp()))
        *tile = {tile->type, emitter.zerosLike(tile->ir)};
    return value;
  }

  /// Unifies one flag of `Exits`, which stays a number if it can.
  void unifyFlags(Value &ifTrue, Value &ifFalse) {
    if (isAlways(ifTrue, true) && isAlways(ifFalse, false))
      ifTrue = ifFalse = condition;
    else if (ifTrue.shape() != ifFalse.shape()) {
      std::array<Value, 2> flags = {ifFalse, ifTrue};
      promote(flags);
      ifTrue = flags[true];
      ifFalse = flags[false];
    } else if (!ifTrue.is<Number>() || !isAlways(ifFalse, isAlways(ifTrue, true)))
      unify(ifTrue, ifFalse);
  }

  /// Ends the branch, and returns the value that is `ifTrue` or `ifFalse`, which are unified.
  Value finish(Value ifTrue, Value ifFalse) {
    if (isElementwise())
      return select(std::move(ifTrue), std::move(ifFalse));
    llvm::SmallVector<Tile *> results;
    std::array<llvm::SmallVector<mlir::Value>, 2> yields;
    for (auto [a, b] : llvm::zip_equal(tilesOf(ifTrue), tilesOf(ifFalse))) {
      if (a->ir == b->ir)
        continue;
      a->symbol = symbolOf(*a, *b);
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
  bool isElementwise() const { return !condition.shape().empty() || emitter.inFunc(); }

  Symbol symbolOf(const Tile &ifTrue, const Tile &ifFalse) {
    return Symbol::apply(
        Op::Select, ifTrue.type,
        {emitter.symbolOf(condition), emitter.symbolOf(ifTrue), emitter.symbolOf(ifFalse)});
  }

  /// Broadcasts the scalars in one arm's `value` where the other's has tiles.
  void spread(bool arm, Value &value, const Value &other) {
    if (value.is<Tuple>() && other.is<Tuple>())
      for (auto [item, each] : llvm::zip(*value.as<Tuple>(), *other.as<Tuple>()))
        spread(arm, item, each);
    if (!value.isNumeric() || !other.isNumeric() || !value.shape().empty() || other.shape().empty())
      return;
    enter(arm);
    DType type =
        value.is<Number>() ? commonType(emitter, {value, other}, Promotion::Keep) : value.type();
    value =
        Tile{type, emitter.broadcast(frontend::promote(emitter, value, type).ir, other.shape())};
  }

  Value select(Value ifTrue, Value ifFalse) {
    if (!mlir::wouldOpBeTriviallyDead(draft) ||
        draft.walk([](scf::WhileOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted())
      emitter.fail(Mistake::Condition,
                   std::string(emitter.inFunc() ? "in a `func`" : "in `combine`") +
                       ", both sides of this condition run, so neither may write, print, "
                       "assert, or loop an unknown number of times");
    for (mlir::Region &arm : draft->getRegions())
      draft->getBlock()->getOperations().splice(draft->getIterator(), arm.front().getOperations());
    emitter.builder.setInsertionPointAfter(draft);
    draft.erase();
    for (auto [a, b] : llvm::zip_equal(tilesOf(ifTrue), tilesOf(ifFalse)))
      if (a->ir != b->ir)
        *a = {a->type, emitter.select(condition.ir, a->ir, b->ir), symbolOf(*a, *b)};
    return ifTrue;
  }

  Emitter &emitter;
  Tile condition;
  scf::IfOp draft;
};

} // namespace

Value choose(Context &context, const Value &condition, Thunk ifTrue, Thunk ifFalse) {
  Emitter &emitter = context.emitter;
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
    llvm::SaveAndRestore guarded(emitter.guards);
    if (Symbol test = emitter.symbolOf(*condition.as<Tile>()); test.knownAtLaunch())
      emitter.guards.push_back(arm ? test.expr() : manifest::Expr::apply(Op::Not, {test.expr()}));
    values[arm] = arm ? ifTrue() : ifFalse();
  }
  if (!branch.promote(values))
    emitter.fail(Mistake::Type, "a run-time condition cannot choose between " +
                                    describe(values[true]) + " and " + describe(values[false]));
  return branch.finish(values[true], values[false]);
}

/// Emits both arms, and merges what they do to `names` and to the frame's exits.
static void branchOn(Context &context, const Tile &condition, const Names &names, Action ifTrue,
                     Action ifFalse) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  Branch branch(emitter, condition);
  std::array<Scope, 2> scopes;
  std::array<Exits, 2> exits = {frame.exits, frame.exits};
  for (bool arm : {true, false}) {
    auto exchangeAll = [&] {
      std::swap(frame.exits, exits[arm]);
      for (const std::string &name : names) {
        auto mine = scopes[arm].extract(name), current = frame.variables.extract(name);
        frame.variables.insert(std::move(mine));
        scopes[arm].insert(std::move(current));
      }
    };
    for (const std::string &name : names)
      if (auto found = frame.variables.find(name); found != frame.variables.end())
        scopes[arm].insert(*found);
    branch.enter(arm);
    exchangeAll();
    arm ? ifTrue() : ifFalse();
    exchangeAll();
  }

  // The variables of an arm that has returned are never read, and those of one that has left the
  // iteration are not read until its end.
  auto returned = [&](bool arm) { return isAlways(exits[arm].returns, true); };
  bool gone = returned(true) || !isAlways(exits[false].skips, true);
  bool left =
      returned(gone) || (isAlways(exits[gone].skips, true) && !isAlways(exits[!gone].skips, true));

  std::array<Tuple, 2> merged;
  auto merge = [&](const Value &a, const Value &b) {
    merged[true].push_back(a);
    merged[false].push_back(b);
  };
  std::vector<Value *> targets;
  for (const std::string &name : names) {
    if (!scopes[true].contains(name) && !scopes[false].contains(name))
      continue;
    std::array<Value, 2> values;
    for (bool arm : {true, false})
      values[arm] = scopes[arm].try_emplace(name, notAlwaysSet).first->second;
    Value &a = values[true], &b = values[false];
    if (returned(gone) || !branch.unify(a, b)) {
      if (left) {
        values[!gone] = scopes[!gone][name];
        values[gone] = branch.standIn(values[!gone]);
        if (!returned(gone))
          frame.loop->lost.insert(name);
      } else if (a.is<Unset>() || b.is<Unset>()) {
        a = b = a.is<Unset>() ? a : b;
      } else {
        a = b =
            Unset{Mistake::Variable, "is " + describe(a) + " on one side of the branch on line " +
                                         std::to_string(emitter.place.line) + ", and " +
                                         describe(b) + " on the other" + adviceToConform(a, b)};
      }
    }
    merge(a, b);
    targets.push_back(&frame.variables[name]);
  }
  if (exits[true].result || exits[false].result) {
    std::array<Value, 2> results;
    for (bool arm : {true, false})
      results[arm] = exits[arm].result ? *exits[arm].result : branch.standIn(*exits[!arm].result);
    if (exits[true].result && exits[false].result && !branch.promote(results))
      emitter.fail(Mistake::Exit, quote(frame.item->name) + " returns " + describe(results[false]) +
                                      " on one path and " + describe(results[true]) +
                                      " on another");
    merge(results[true], results[false]);
    targets.push_back(&frame.exits.result.emplace());
  }
  for (Value Exits::*flag : {&Exits::skips, &Exits::breaks, &Exits::returns}) {
    branch.unifyFlags(exits[true].*flag, exits[false].*flag);
    merge(exits[true].*flag, exits[false].*flag);
    targets.push_back(&(frame.exits.*flag));
  }
  Value results = branch.finish(merged[true], merged[false]);
  for (auto [target, value] : llvm::zip_equal(targets, *results.as<Tuple>()))
    *target = value;
}

void executeIf(Context &context, const Statement &statement) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  // The elements of a tile cannot leave a loop one by one.
  Value tested = evaluate(context, statement.exprs[0]);
  Value condition = frame.loop ? truthOf(context, tested) : choiceOf(context, tested);
  if (const auto *number = condition.as<Number>())
    return execute(context, number->integer() ? statement.body : statement.otherwise);
  if (emitter.inFunc() && !context.combining && !condition.constant())
    failBranch(context);

  Names names = assignedNames(statement);
  auto settleAll = [&] {
    for (const std::string &name : names)
      if (auto found = frame.variables.find(name); found != frame.variables.end())
        settle(emitter, found->second);
  };
  settleAll();
  if (std::optional<Number> known = condition.constant()) {
    execute(context, known->integer() ? statement.body : statement.otherwise);
    return settleAll();
  }

  branchOn(
      context, *condition.as<Tile>(), names, [&] { execute(context, statement.body); },
      [&] { execute(context, statement.otherwise); });
}

void unlessSkipped(Context &context, const Names &names, Action rest) {
  Frame &frame = *context.frame;
  if (isAlways(frame.exits.skips, false))
    return rest();
  // Unless something else could have set `skips`, the other flags are known where it is true.
  Exits skipped = frame.exits;
  skipped.skips = Number{true};
  if (!frame.loop || !frame.loop->hasContinue)
    skipped.breaks = Number{true};
  if (!frame.loop || !(frame.loop->hasContinue || frame.loop->hasBreak))
    skipped.returns = Number{true};
  branchOn(
      context, *unary(context.emitter, Op::Invert, frame.exits.skips).as<Tile>(), names,
      [&] {
        frame.exits = {};
        rest();
      },
      [&] { frame.exits = skipped; });
}

} // namespace tilec::frontend
