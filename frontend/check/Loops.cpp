//===- Loops.cpp - `for` and `while` --------------------------------------===//
#include "frontend/builtins/Builtin.h"
#include "frontend/check/Checker.h"
#include "frontend/check/Variables.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilec::frontend {
namespace {

namespace scf = mlir::scf;
using Scope = std::map<std::string, Value, std::less<>>;

/// The variables that exist before a run-time loop, and that it may change. Its other variables
/// start unset, so that `A += 1` cannot read a constant `A` afresh in each iteration.
Scope carriedBy(Emitter &emitter, const Statement &loop, Scope &variables) {
  Scope carried;
  for (const std::string &name : assignedNames(loop))
    if (Value &value = variables.try_emplace(name, notAlwaysSet).first->second; !value.is<Unset>())
      settle(emitter, carried[name] = value);
  return carried;
}

llvm::SmallVector<mlir::Value> irOf(Scope carried) {
  llvm::SmallVector<mlir::Value> values;
  for (auto &[name, value] : carried)
    for (Tile *tile : tilesOf(value))
      values.push_back(tile->ir);
  return values;
}

/// Sets the carried variables to `values`: a block's arguments, or the loop's results.
void rebind(Scope &variables, const Scope &carried, mlir::ValueRange values) {
  auto next = values.begin();
  for (const auto &[name, value] : carried)
    for (Tile *tile : tilesOf(variables[name] = value))
      *tile = {tile->type, *next++};
}

/// The body may not have run, so what it alone sets is gone.
void leave(Scope &variables, const Statement &loop, const Scope &carried,
           mlir::ValueRange results) {
  for (const std::string &name : assignedNames(loop))
    variables[name] = notAlwaysSet;
  rebind(variables, carried, results);
}

} // namespace

void Checker::executeFor(const Statement &statement) {
  const Expr &over = statement.exprs[1];
  Value callee = over.is(Expr::Kind::Call) ? evaluate(over.operands[0]) : Value();
  const auto *builtin = callee.as<const Builtin *>();
  if (!builtin || (*builtin)->emit)
    fail(Mistake::Call, over.place, "a `for` runs over `range(...)` or `unroll(...)`");

  llvm::ArrayRef<Expr> given = llvm::ArrayRef(over.operands).drop_front();
  if (given.empty() || given.size() > 3 || given.back().is(Expr::Kind::Keyword))
    fail(Mistake::Call, over.place,
         quote((*builtin)->name) + " takes `(stop)`, `(start, stop)` or `(start, stop, step)`");
  bool unrolls = (*builtin)->name == "unroll";
  Tuple bounds = {Number::of(0), Number::of(0), Number::of(1)};
  for (auto [expr, bound] : llvm::zip(given, llvm::drop_begin(bounds, given.size() == 1))) {
    Step step(*this, expr.place);
    Value value = evaluate(expr);
    bound = unrolls ? Value(Number::of(asConstantInteger(emitter, value, quote(spell(expr)))))
                    : asScalarIndex(emitter, value, "a loop's bound");
  }
  if (std::optional<Number> step = bounds[2].constant(); step && step->integer() == 0)
    fail(Mistake::Range, given.back().place, "a loop's step cannot be 0");
  if (!unrolls)
    return executeRange(statement, bounds);

  Wide stop = bounds[1].constant()->integer(), step = bounds[2].constant()->integer();
  for (Wide i = bounds[0].constant()->integer(); (step > 0 ? i < stop : i > stop) && !frame->result;
       i += step) {
    assign(statement.exprs[0], Number{i});
    execute(statement.body);
  }
}

void Checker::executeRange(const Statement &statement, llvm::ArrayRef<Value> bounds) {
  const Value &start = bounds[0], &stop = bounds[1], &step = bounds[2];
  // `scf.for` needs a positive step, so any other loop counts its iterations instead.
  bool counts = !step.constant() || step.constant()->integer() < 0;
  Tuple limits(bounds.begin(), bounds.end());
  if (counts)
    limits = {Number::of(0),
              binary(emitter, Op::CeilDiv, binary(emitter, Op::Subtract, stop, start), step),
              Number::of(1)};
  llvm::SmallVector<mlir::Value> ir;
  for (const Value &limit : limits)
    ir.push_back(asTile(emitter, limit).ir);

  Scope carried = carriedBy(emitter, statement, frame->variables);
  // The counter may take over the name of something that it could not stand in for.
  const Expr &counter = statement.exprs[0];
  if (auto old = carried.find(counter.text); old != carried.end())
    if (const auto *tile = old->second.as<Tile>(); !tile || tile->ir.getType() != ir[0].getType())
      carried.erase(old);

  auto loop = emitter.create<scf::ForOp>(ir[0], ir[1], ir[2], irOf(carried),
                                         [](auto &, auto, auto, auto) {});
  emitter.builder.setInsertionPointToEnd(loop.getBody());
  rebind(frame->variables, carried, loop.getRegionIterArgs());
  Value index = Tile{DType::I64, loop.getInductionVar()};
  if (counts)
    index = binary(emitter, Op::Add, start, binary(emitter, Op::Multiply, index, step));
  assign(counter, index);
  emitter.create<scf::YieldOp>(executeBody(statement.body, carried));
  emitter.builder.setInsertionPointAfter(loop);
  leave(frame->variables, statement, carried, loop.getResults());
}

void Checker::executeWhile(const Statement &statement) {
  Scope carried = carriedBy(emitter, statement, frame->variables);
  llvm::SmallVector<mlir::Value> initial = irOf(carried);
  auto empty = [](auto &, auto, auto) {};
  auto loop = emitter.create<scf::WhileOp>(mlir::TypeRange(mlir::ValueRange(initial)), initial,
                                           empty, empty);

  emitter.builder.setInsertionPointToEnd(loop.getBeforeBody());
  rebind(frame->variables, carried, loop.getBeforeArguments());
  Tile condition = asTile(emitter, truthOf(evaluate(statement.exprs[0])));
  emitter.create<scf::ConditionOp>(condition.ir, loop.getBeforeArguments());

  emitter.builder.setInsertionPointToEnd(loop.getAfterBody());
  rebind(frame->variables, carried, loop.getAfterArguments());
  emitter.create<scf::YieldOp>(executeBody(statement.body, carried));
  emitter.builder.setInsertionPointAfter(loop);
  leave(frame->variables, statement, carried, loop.getResults());
}

llvm::SmallVector<mlir::Value> Checker::executeBody(Block body, const Scope &carried) {
  llvm::SaveAndRestore open(frame->runTimeBlocks, frame->runTimeBlocks + 1);
  execute(body);
  Scope next;
  for (const auto &[name, before] : carried)
    if (Value &after = next[name] = lookUp(name); !conform(emitter, after, before))
      emitter.fail(Mistake::Variable, quote(name) + " must keep its type through this loop, but " +
                                          "starts as " + describe(before) + " and becomes " +
                                          describe(after));
  return irOf(next);
}

} // namespace tilec::frontend
