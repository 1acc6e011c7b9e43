//===- Loops.cpp - `for` and `while` --------------------------------------===//
#include "frontend/check/Loops.h"

#include "frontend/builtins/Builtin.h"
#include "frontend/check/Assignments.h"
#include "frontend/check/Branches.h"
#include "frontend/check/Expressions.h"
#include "frontend/check/LoopForms.h"
#include "frontend/check/Names.h"
#include "frontend/check/Parallel.h"
#include "frontend/check/Statements.h"
#include "frontend/check/Variables.h"

namespace tilec::frontend {
namespace {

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

} // namespace

/// Where the paths that a `break` or a `continue` took join the others again.
static void endIteration(Context &context) {
  Frame &frame = *context.frame;
  for (const std::string &name : std::exchange(frame.loop->lost, {}))
    frame.variables[name] =
        Unset{Mistake::Unset, "is unset, or has another type, at a `break` or `continue`"};
  frame.exits.skips = frame.exits.breaks;
}

static void executeWhileNow(Context &context, const Statement &statement) {
  Frame &frame = *context.frame;
  Loop loop;
  llvm::SaveAndRestore inLoop(frame.loop, &loop);
  for (size_t mistakesBefore = context.mistakes.size();
       !isAlways(frame.exits.breaks, true) && context.mistakes.size() == mistakesBefore;
       endIteration(context)) {
    std::optional<Number> goesOn =
        truthOf(context, evaluate(context, statement.exprs[0])).constant();
    if (!goesOn || !isAlways(frame.exits.breaks, false))
      context.emitter.fail(Mistake::CompileTime,
                           "in a `func`, a loop's condition must be known at compile "
                           "time; a `kernel` can loop at run time");
    if (!goesOn->integer())
      break;
    execute(context, statement.body);
  }
  frame.exits.skips = frame.exits.breaks = frame.exits.returns;
}

static void executeUnrolled(Context &context, const Statement &statement,
                            llvm::ArrayRef<Value> bounds) {
  Frame &frame = *context.frame;
  Loop loop;
  llvm::SaveAndRestore inLoop(frame.loop, &loop);
  Names names = assignedNames(statement);
  size_t mistakesBefore = context.mistakes.size();
  Wide stop = bounds[1].constant()->integer(), step = bounds[2].constant()->integer();
  for (Wide i = bounds[0].constant()->integer(); step > 0 ? i < stop : i > stop; i += step) {
    unlessSkipped(context, names, [&] {
      // A func unrolls `range` too, whose counter is an `int`.
      assign(context, statement.exprs[0],
             bounds[1].is<Tile>() ? Value(asTile(context.emitter, Number{i})) : Number{i});
      execute(context, statement.body);
    });
    endIteration(context);
    if (isAlways(frame.exits.breaks, true) || context.mistakes.size() > mistakesBefore)
      break;
  }
  frame.exits.skips = frame.exits.breaks = frame.exits.returns;
}

/// Emits the body of `op`, an `scf.for` or an `scf.while`, and goes on after it. One that is
/// `endless` has a condition that is always true.
static void finishLoop(Context &context, mlir::Operation *op, const Statement &statement,
                       const Scope &carried, bool endless) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  Loop loop;
  llvm::SaveAndRestore inLoop(frame.loop, &loop);
  execute(context, statement.body);
  endIteration(context);
  Exits &exits = frame.exits;
  Scope next = carried;
  for (const auto &[name, before] : carried) {
    if (isAlways(exits.returns, true))
      break;
    next[name] = lookUp(context, name);
    if (!conform(emitter, next[name], before))
      emitter.fail(Mistake::Variable, quote(name) + " must keep its type through this loop, but " +
                                          "starts as " + describe(before) + " and becomes " +
                                          describe(next[name]) +
                                          adviceToConform(before, next[name]));
  }

  // What leaves the last iteration without going round. Only an endless loop's body surely runs.
  llvm::SmallVector<Tile *> exports;
  bool stops = !isAlways(exits.breaks, false);
  for (Value *flag : {&exits.breaks, &exits.returns})
    if (!isAlways(*flag, false))
      exports.append(tilesOf(*flag = asTile(emitter, *flag)));
  if (exits.result)
    exports.append(tilesOf(*exits.result));
  for (const std::string &name : assignedNames(statement)) {
    Value &value = frame.variables[name];
    if (!endless || !stops || carried.contains(name))
      value = notAlwaysSet;
    settle(emitter, value);
    exports.append(tilesOf(value));
  }
  emitter.create<scf::YieldOp>(irOf(next));

  if (stops) {
    auto counted = mlir::dyn_cast<scf::ForOp>(op);
    op = withExit(emitter, counted ? asWhile(emitter, counted) : mlir::cast<scf::WhileOp>(op),
                  llvm::map_to_vector(exports, [](Tile *tile) { return tile->ir; }));
  }
  emitter.builder.setInsertionPointAfter(op);
  mlir::ValueRange results = op->getResults();
  for (auto [tile, result] : llvm::zip_equal(exports, results.take_back(exports.size())))
    *tile = {tile->type, result};
  rebind(frame.variables, carried, results.drop_back(exports.size()).take_back(irOf(next).size()));
  if (endless && stops && !loop.hasBreak)
    exits.returns = Number{true};
  exits.skips = exits.breaks = exits.returns;
}

static void executeRange(Context &context, const Statement &statement,
                         llvm::ArrayRef<Value> bounds) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  const Value &start = bounds[0], &stop = bounds[1], &step = bounds[2];
  // `scf.for` needs a positive step that cannot wrap, so any other loop counts its iterations.
  Wide stride = step.constant() ? step.constant()->integer() : 0;
  auto dimensions =
      emitter.entry->getArguments().take_back(context.instance.signature.dimensions.size());
  bool counts = stride <= 0 || stride > INT32_MAX ||
                (stride > 1 && mayBeHuge(asTile(emitter, stop).ir, dimensions));
  Tuple limits(bounds.begin(), bounds.end());
  if (counts)
    limits = {Number::of(0), iterations(emitter, start, stop, step), Number::of(1)};
  llvm::SmallVector<mlir::Value> ir;
  for (const Value &limit : limits)
    ir.push_back(asTile(emitter, limit).ir);

  Scope carried = carriedBy(emitter, statement, frame.variables);
  // The counter may take over the name of something that it could not stand in for.
  const Expr &counter = statement.exprs[0];
  if (auto old = carried.find(counter.text); old != carried.end())
    if (const auto *tile = old->second.as<Tile>(); !tile || tile->ir.getType() != ir[0].getType())
      carried.erase(old);

  auto loop = emitter.create<scf::ForOp>(ir[0], ir[1], ir[2], irOf(carried),
                                         [](auto &, auto, auto, auto) {});
  emitter.builder.setInsertionPointToEnd(loop.getBody());
  rebind(frame.variables, carried, loop.getRegionIterArgs());
  Value index = Tile{DType::I64, loop.getInductionVar()};
  if (counts)
    index = binary(emitter, Op::Add, start, binary(emitter, Op::Multiply, index, step));
  assign(context, counter, index);
  finishLoop(context, loop, statement, carried, false);
}

void executeFor(Context &context, const Statement &statement) {
  Emitter &emitter = context.emitter;
  const Expr &over = statement.exprs[1];
  Value callee = over.is(Expr::Kind::Call) ? evaluate(context, over.operands[0]) : Value();
  const auto *builtin = callee.as<const Builtin *>();
  if (!builtin || (*builtin)->emit)
    fail(Mistake::Call, over.place,
         "a `for` runs over `range(...)`, `unroll(...)` or `parallel(...)`");

  if ((*builtin)->name == "parallel")
    return executeParallel(context, statement);
  llvm::ArrayRef<Expr> given = llvm::ArrayRef(over.operands).drop_front();
  if (given.empty() || given.size() > 3 || given.back().is(Expr::Kind::Keyword))
    fail(Mistake::Call, over.place,
         quote((*builtin)->name) + " takes `(stop)`, `(start, stop)` or `(start, stop, step)`");
  bool unrolls = (*builtin)->name == "unroll";
  Tuple bounds = {Number::of(0), Number::of(0), Number::of(1)};
  for (auto [expr, bound] : llvm::zip(given, llvm::drop_begin(bounds, given.size() == 1))) {
    Step step(context, expr.place);
    Value value = evaluate(context, expr);
    if (emitter.inFunc() && value.isNumeric() && !value.constant())
      emitter.fail(Mistake::CompileTime,
                   "in a `func`, a loop's bounds must be known at compile time; work on the whole "
                   "axis at once, as `sum` and `scan` do, use `parallel`, or launch a `kernel`");
    bound = unrolls ? Value(Number::of(asConstantInteger(emitter, value, quote(spell(expr)))))
                    : asScalarIndex(emitter, value, "a loop's bound");
  }
  if (std::optional<Number> step = bounds[2].constant(); step && step->integer() == 0)
    fail(Mistake::Range, given.back().place, "a loop's step cannot be 0");
  unrolls || emitter.inFunc() ? executeUnrolled(context, statement, bounds)
                              : executeRange(context, statement, bounds);
}

void executeWhile(Context &context, const Statement &statement) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  if (emitter.inFunc())
    return executeWhileNow(context, statement);
  Scope carried = carriedBy(emitter, statement, frame.variables);
  scf::WhileOp loop = makeWhile(emitter, irOf(carried));
  emitter.builder.setInsertionPointToEnd(loop.getBeforeBody());
  rebind(frame.variables, carried, loop.getBeforeArguments());
  Value condition = truthOf(context, evaluate(context, statement.exprs[0]));
  emitter.create<scf::ConditionOp>(asTile(emitter, condition).ir, loop.getBeforeArguments());

  emitter.builder.setInsertionPointToEnd(loop.getAfterBody());
  rebind(frame.variables, carried, loop.getAfterArguments());
  finishLoop(context, loop, statement, carried, isAlways(condition, true));
}

} // namespace tilec::frontend
