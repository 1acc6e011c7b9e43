//===- Statements.cpp - Blocks, asserts and returns -----------------------===//
#include "frontend/check/Statements.h"

#include "frontend/check/Assignments.h"
#include "frontend/check/Branches.h"
#include "frontend/check/Expressions.h"
#include "frontend/check/Funcs.h"
#include "frontend/check/Loops.h"
#include "frontend/check/Sightings.h"
#include "frontend/check/Variables.h"

namespace tilec::frontend {

static void executeExit(Context &context, const Statement &statement) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  bool breaks = statement.kind == Statement::Kind::Break;
  if (statement.kind != Statement::Kind::Return) {
    if (!frame.loop)
      emitter.fail(Mistake::Exit, quote(breaks ? "break" : "continue") + " must be inside a loop");
    (breaks ? frame.loop->hasBreak : frame.loop->hasContinue) = true;
    frame.exits = {Number{true}, Number{breaks}};
    return;
  }
  if (!statement.exprs.empty() && frame.item->kind == Item::Kind::Kernel)
    emitter.fail(Mistake::Declaration, "a kernel returns nothing; store to an `out` argument");
  Value result = statement.exprs.empty() ? Value() : evaluate(context, statement.exprs[0]);
  if (frame.item->kind == Item::Kind::Func)
    result = returnFromFunc(context, result);
  frame.exits = {Number{true}, Number{true}, Number{true}, result};
}

static void checkAssertion(Context &context, const Statement &statement) {
  Frame &frame = *context.frame;
  const Expr &condition = statement.exprs[0];
  // What follows an early `return` is in a branch of the IR, but still at the entry's top level.
  const std::vector<Statement> &top = frame.item->body;
  bool atTop = !frame.caller && std::less_equal()(&top.front(), &statement) &&
               std::less_equal()(&statement, &top.back());
  require(context, truthOf(context, evaluate(context, condition)),
          statement.text.empty() ? spell(condition) : statement.text, atTop);
}

static void executeOne(Context &context, const Statement &statement) {
  using enum Statement::Kind;
  Step step(context, statement.place);
  llvm::SaveAndRestore inStatement(context.frame->statement, &statement);
  llvm::ArrayRef<Expr> exprs = statement.exprs;
  switch (statement.kind) {
  case Evaluate:
    evaluate(context, exprs[0]);
    return;
  case Assign: {
    Value value = evaluate(context, exprs.back());
    for (const Expr &target : exprs.drop_back())
      assign(context, target, value);
    return;
  }
  case Update:
    return executeUpdate(context, statement);
  case If:
    return executeIf(context, statement);
  case While:
    return executeWhile(context, statement);
  case For:
    return executeFor(context, statement);
  case Return:
  case Break:
  case Continue:
    return executeExit(context, statement);
  case Assert:
    return checkAssertion(context, statement);
  case Pass:
    return;
  }
}

/// Records a mistake in one of the entry's statements, so that the next can be checked.
static void executeOrRecord(Context &context, const Statement &statement) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  mlir::Block *block = emitter.builder.getBlock();
  try {
    return executeOne(context, statement);
  } catch (Diagnostic &mistake) {
    record(context.mistakes, mistake);
    if (mistake.kind == Mistake::Limit)
      throw Diagnostics(context.mistakes);
  } catch (Consequence) { // NOLINT(bugprone-empty-catch): its cause has been recorded.
  }
  emitter.builder.setInsertionPointToEnd(block);
  frame.exits = {};
  for (const std::string &name : assignedNames(statement)) {
    frame.variables[name] = notAlwaysSet;
    context.spoiled.insert(name);
  }
}

void execute(Context &context, llvm::ArrayRef<Statement> block) {
  Frame &frame = *context.frame;
  sightBindings(context, block);
  while (!block.empty() && isAlways(frame.exits.skips, false)) {
    const Statement &statement = block.consume_front();
    frame.caller ? executeOne(context, statement) : executeOrRecord(context, statement);
    if (!block.empty() && frame.exits.skips.is<Tile>()) {
      Step step(context, statement.place);
      return unlessSkipped(context, assignedNames(block), [&] { execute(context, block); });
    }
  }
}

void require(Context &context, const Value &truth, const std::string &message, bool atTop) {
  Emitter &emitter = context.emitter;
  if (std::optional<Number> known = truth.constant()) {
    if (known->integer() == 0 && emitter.inPrelude())
      emitter.fail(Mistake::Call, message);
    if (known->integer() == 0)
      emitter.fail(Mistake::Assertion, "assertion failed: " + message);
    return;
  }
  Symbol symbol = emitter.symbolOf(*truth.as<Tile>());
  if (!(atTop || emitter.builder.getBlock() == emitter.entry || emitter.inParallel()) ||
      !symbol.knownAtLaunch()) {
    emitter.create<tile::AssertOp>(truth.as<Tile>()->ir, message);
    return;
  }
  emitter.requireAtLaunch(symbol.expr(), message);
  if (emitter.func)
    emitter.func->asserted.learn(symbol.expr());
}

} // namespace tilec::frontend
