//===- Assignments.cpp - Assignments to names and to tensors --------------===//
#include "frontend/check/Assignments.h"

#include "frontend/check/Expressions.h"
#include "frontend/check/Funcs.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Sightings.h"
#include "frontend/check/Subscripts.h"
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

static Selection destination(Context &context, const Expr &target) {
  Emitter &emitter = context.emitter;
  Step step(context, target.place);
  const Expr &head = target.operands.front();
  bool paired = head.is(Expr::Kind::Attribute) && head.text == "at";
  const Expr &whole = paired ? head.operands[0] : head;
  Value base = refer(context, whole);
  if (emitter.inFunc() && base.is<Tile>())
    base = hold(context, spell(whole), *base.as<Tile>(), manifest::Mode::In);
  if (!base.is<const Tensor *>())
    emitter.fail(Mistake::Assignment,
                 "cannot assign to part of " + quote(spell(head)) + ", which is " + describe(base) +
                     (base.is<Tile>() ? "; a tile is a value, so make another with `where`" : ""));
  return accessTensor(context, **base.as<const Tensor *>(),
                      llvm::ArrayRef(target.operands).drop_front(), paired);
}

void assign(Context &context, const Expr &target, const Value &value) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  Step step(context, target.place);
  if (target.is(Expr::Kind::Subscript))
    return store(emitter, destination(context, target), value);
  if (target.is(Expr::Kind::Tuple)) {
    const auto *items = value.as<Tuple>();
    if (!items || items->size() != target.operands.size())
      emitter.fail(Mistake::Assignment, "cannot unpack " + describe(value) + " into " +
                                            count(target.operands.size(), "target"));
    for (auto [each, item] : llvm::zip_equal(target.operands, *items))
      assign(context, each, item);
    return;
  }
  if (!target.is(Expr::Kind::Name))
    emitter.fail(Mistake::Assignment, "cannot assign to " + quote(spell(target)));
  Value &variable = frame.variables[target.text];
  const Item &item = *frame.item;
  const auto *tensor = variable.as<const Tensor *>();
  bool isWritten = tensor && (*tensor)->mode != manifest::Mode::In;
  if (isWritten && (*tensor)->name == target.text && (*tensor)->declared &&
      (!emitter.inFunc() || item.kind == Item::Kind::Func))
    emitter.fail(Mistake::Assignment, notWritten(target.text));
  if (item.kind == Item::Kind::Helper && emitter.isStrict() && value.isNumeric() &&
      std::ranges::count(item.arguments, target.text, &Parameter::name)) {
    if (isWritten)
      frame.unread.try_emplace(target.text, target.place, notWritten(target.text));
    else if (const Tensor *whole =
                 emitter.inFunc() ? writtenSourceOf(variable, context.tensors) : nullptr)
      frame.unread.try_emplace(
          target.text, target.place,
          "this would not write to " + quote(whole->name) + ", since " + quote(target.text) +
              " is a value that was read from it; return the new value and store that, or "
              "pass the whole tensor and assign to " +
              quote(target.text + "[...]"));
  }
  variable = named(context, target.text, value);
  sight(context, target, value);
}

void noteRead(Context &context, const std::string &name) {
  Frame &frame = *context.frame;
  if (!frame.unread.contains(name))
    return;
  using enum Statement::Kind;
  const Statement &statement = *frame.statement;
  bool feedsItself = llvm::is_contained({Assign, Update}, statement.kind) &&
                     assignedNames(statement) == Names{name} &&
                     statement.exprs[0].is(Expr::Kind::Name);
  if (!feedsItself && !(statement.kind == Return && frame.isDiscarded))
    frame.unread.erase(name);
}

void checkUpdatesAreRead(Context &context) {
  for (const auto &[place, message] : llvm::make_second_range(context.frame->unread))
    fail(Mistake::Assignment, place, message);
}

void executeUpdate(Context &context, const Statement &statement) {
  Emitter &emitter = context.emitter;
  const Expr &target = statement.exprs[0];
  auto updated = [&](const Value &old) {
    return operate(context, statement.text, old, evaluate(context, statement.exprs[1]));
  };
  if (!target.is(Expr::Kind::Subscript))
    return assign(context, target, updated(evaluate(context, target)));
  Selection access = destination(context, target);
  store(emitter, access, updated(load(emitter, access)));
}

} // namespace tilec::frontend
