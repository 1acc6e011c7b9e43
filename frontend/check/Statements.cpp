//===- Statements.cpp - Assignments, asserts and returns ------------------===//
#include "frontend/check/Checker.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Variables.h"

namespace tilec::frontend {
namespace {

std::string notWritten(const std::string &name) {
  return "this would not write to the tensor " + quote(name) + "; assign to " +
         quote(name + "[...]");
}

/// The written tensor that `value` has been read from, or null.
const Tensor *writtenSourceOf(const Value &value, const std::deque<Tensor> &tensors) {
  auto read = value.is<Tile>() ? value.as<Tile>()->ir.getDefiningOp<tile::LoadOp>() : nullptr;
  auto found = llvm::find_if(tensors, [&](const Tensor &each) {
    return read && each.view == read.getView() && each.mode != manifest::Mode::In;
  });
  return found == tensors.end() ? nullptr : &*found;
}

} // namespace

void Checker::execute(Block block) {
  while (!block.empty() && isAlways(frame->exits.skips, false)) {
    const Statement &statement = block.consume_front();
    frame->caller ? execute(statement) : executeOrRecord(statement);
    if (!block.empty() && frame->exits.skips.is<Tile>()) {
      Step step(*this, statement.place);
      return unlessSkipped(assignedNames(block), [&] { execute(block); });
    }
  }
}

void Checker::executeOrRecord(const Statement &statement) {
  mlir::Block *block = emitter.builder.getBlock();
  try {
    return execute(statement);
  } catch (Diagnostic &mistake) {
    record(mistakes, mistake);
    if (mistake.kind == Mistake::Limit)
      throw Diagnostics(mistakes);
  } catch (Consequence) { // NOLINT(bugprone-empty-catch): its cause has been recorded.
  }
  emitter.builder.setInsertionPointToEnd(block);
  frame->exits = {};
  for (const std::string &name : assignedNames(statement)) {
    frame->variables[name] = notAlwaysSet;
    spoiled.insert(name);
  }
}

void Checker::execute(const Statement &statement) {
  using enum Statement::Kind;
  Step step(*this, statement.place);
  llvm::SaveAndRestore inStatement(frame->statement, &statement);
  llvm::ArrayRef<Expr> exprs = statement.exprs;
  switch (statement.kind) {
  case Evaluate:
    evaluate(exprs[0]);
    return;
  case Assign: {
    Value value = evaluate(exprs.back());
    for (const Expr &target : exprs.drop_back())
      assign(target, value);
    return;
  }
  case Update:
    return update(statement);
  case If:
    return executeIf(statement);
  case While:
    return executeWhile(statement);
  case For:
    return executeFor(statement);
  case Return:
  case Break:
  case Continue:
    return executeExit(statement);
  case Assert:
    return checkAssertion(statement);
  case Pass:
    return;
  }
}

void Checker::executeExit(const Statement &statement) {
  bool breaks = statement.kind == Statement::Kind::Break;
  if (statement.kind != Statement::Kind::Return) {
    if (!frame->loop)
      emitter.fail(Mistake::Exit, quote(breaks ? "break" : "continue") + " must be inside a loop");
    (breaks ? frame->loop->hasBreak : frame->loop->hasContinue) = true;
    frame->exits = {Number{true}, Number{breaks}};
    return;
  }
  if (!statement.exprs.empty() && frame->item->kind == Item::Kind::Kernel)
    emitter.fail(Mistake::Declaration, "a kernel returns nothing; store to an `out` argument");
  Value result = statement.exprs.empty() ? Value() : evaluate(statement.exprs[0]);
  if (frame->item->kind == Item::Kind::Func)
    result = returnFromFunc(result);
  frame->exits = {Number{true}, Number{true}, Number{true}, result};
}

void Checker::assign(const Expr &target, const Value &value) {
  Step step(*this, target.place);
  if (target.is(Expr::Kind::Subscript))
    return store(emitter, destination(target), value);
  if (target.is(Expr::Kind::Tuple)) {
    const auto *items = value.as<Tuple>();
    if (!items || items->size() != target.operands.size())
      emitter.fail(Mistake::Assignment, "cannot unpack " + describe(value) + " into " +
                                            count(target.operands.size(), "target"));
    for (auto [each, item] : llvm::zip_equal(target.operands, *items))
      assign(each, item);
    return;
  }
  if (!target.is(Expr::Kind::Name))
    emitter.fail(Mistake::Assignment, "cannot assign to " + quote(spell(target)));
  Value &variable = frame->variables[target.text];
  const Item &item = *frame->item;
  const auto *tensor = variable.as<const Tensor *>();
  bool isWritten = tensor && (*tensor)->mode != manifest::Mode::In;
  if (isWritten && (*tensor)->name == target.text && (*tensor)->declared &&
      (!emitter.inFunc() || item.kind == Item::Kind::Func))
    emitter.fail(Mistake::Assignment, notWritten(target.text));
  if (item.kind == Item::Kind::Helper && emitter.isStrict() && value.isNumeric() &&
      std::ranges::count(item.arguments, target.text, &Parameter::name)) {
    if (isWritten)
      frame->unread.try_emplace(target.text, target.place, notWritten(target.text));
    else if (const Tensor *whole = emitter.inFunc() ? writtenSourceOf(variable, tensors) : nullptr)
      frame->unread.try_emplace(
          target.text, target.place,
          "this would not write to " + quote(whole->name) + ", since " + quote(target.text) +
              " is a value that was read from it; return the new value and store that, or "
              "pass the whole tensor and assign to " +
              quote(target.text + "[...]"));
  }
  variable = named(target.text, value);
}

void Checker::noteRead(const std::string &name) {
  if (!frame->unread.contains(name))
    return;
  using enum Statement::Kind;
  const Statement &statement = *frame->statement;
  bool feedsItself = llvm::is_contained({Assign, Update}, statement.kind) &&
                     assignedNames(statement) == Names{name} &&
                     statement.exprs[0].is(Expr::Kind::Name);
  if (!feedsItself && !(statement.kind == Return && frame->isDiscarded))
    frame->unread.erase(name);
}

void Checker::checkUpdatesAreRead() {
  for (const auto &[place, message] : llvm::make_second_range(frame->unread))
    fail(Mistake::Assignment, place, message);
}

void Checker::update(const Statement &statement) {
  const Expr &target = statement.exprs[0];
  auto updated = [&](const Value &old) {
    return operate(statement.text, old, evaluate(statement.exprs[1]));
  };
  if (!target.is(Expr::Kind::Subscript))
    return assign(target, updated(evaluate(target)));
  Selection access = destination(target);
  store(emitter, access, updated(load(emitter, access)));
}

Selection Checker::destination(const Expr &target) {
  Step step(*this, target.place);
  const Expr &head = target.operands.front();
  bool paired = head.is(Expr::Kind::Attribute) && head.text == "at";
  const Expr &whole = paired ? head.operands[0] : head;
  Value base = refer(whole);
  if (emitter.inFunc() && base.is<Tile>())
    base = hold(spell(whole), *base.as<Tile>(), manifest::Mode::In);
  if (!base.is<const Tensor *>())
    emitter.fail(Mistake::Assignment,
                 "cannot assign to part of " + quote(spell(head)) + ", which is " + describe(base) +
                     (base.is<Tile>() ? "; a tile is a value, so make another with `where`" : ""));
  return accessTensor(**base.as<const Tensor *>(), llvm::ArrayRef(target.operands).drop_front(),
                      paired);
}

void Checker::checkAssertion(const Statement &statement) {
  const Expr &condition = statement.exprs[0];
  // What follows an early `return` is in a branch of the IR, but still at the entry's top level.
  const std::vector<Statement> &top = frame->item->body;
  bool atTop = !frame->caller && std::less_equal()(&top.front(), &statement) &&
               std::less_equal()(&statement, &top.back());
  require(truthOf(evaluate(condition)), statement.text.empty() ? spell(condition) : statement.text,
          atTop);
}

void Checker::require(const Value &truth, const std::string &message, bool atTop) {
  if (std::optional<Number> known = truth.constant()) {
    if (known->integer() == 0 && emitter.inPrelude())
      emitter.fail(Mistake::Call, message);
    if (known->integer() == 0)
      emitter.fail(Mistake::Assertion, "assertion failed: " + message);
    return;
  }
  Symbol symbol = emitter.symbolOf(*truth.as<Tile>());
  if ((atTop || emitter.builder.getBlock() == emitter.entry) && symbol.knownAtLaunch())
    emitter.requireAtLaunch(symbol.expr(), message);
  else
    emitter.create<tile::AssertOp>(truth.as<Tile>()->ir, message);
}

} // namespace tilec::frontend
