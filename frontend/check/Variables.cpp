//===- Variables.cpp - What run-time control flow does to a variable ------===//
#include "frontend/check/Variables.h"

namespace tilec::frontend {
namespace {

void collect(const Expr &target, std::set<std::string> &names) {
  if (target.is(Expr::Kind::Name))
    names.insert(target.text);
  if (target.is(Expr::Kind::Tuple))
    for (const Expr &each : target.operands)
      collect(each, names);
}

void collect(const Statement &statement, std::set<std::string> &names) {
  using enum Statement::Kind;
  if (llvm::is_contained({Assign, Update, For}, statement.kind))
    for (const Expr &target : llvm::drop_end(statement.exprs))
      collect(target, names);
  for (const Statement &inner : llvm::concat<const Statement>(statement.body, statement.otherwise))
    collect(inner, names);
}

} // namespace

std::set<std::string> assignedNames(llvm::ArrayRef<Statement> statements) {
  std::set<std::string> names;
  for (const Statement &statement : statements)
    collect(statement, names);
  return names;
}

void settle(Emitter &emitter, Value &value) {
  if (value.is<Number>())
    value = asTile(emitter, value);
  if (auto *tile = value.as<Tile>())
    tile->weak.reset();
  if (auto *tuple = value.as<Tuple>())
    for (Value &item : *tuple)
      settle(emitter, item);
}

bool conform(Emitter &emitter, Value &value, const Value &model) {
  if (value.is<Tuple>() && model.is<Tuple>()) {
    Tuple &items = *value.as<Tuple>();
    const Tuple &models = *model.as<Tuple>();
    bool conforms = items.size() == models.size();
    for (size_t i = 0; conforms && i < items.size(); ++i)
      conforms = conform(emitter, items[i], models[i]);
    return conforms;
  }
  if (!value.isNumeric() || !model.isNumeric())
    return sameConstant(value, model);
  if (value.shape() != model.shape())
    return false;
  if (value.is<Number>()) {
    DType type = commonType(emitter, {value, model}, Promotion::Keep);
    value = promote(emitter, value, type);
  }
  return value.type() == model.type();
}

std::string adviceToConform(const Value &a, const Value &b) {
  if (!a.isNumeric() || !b.isNumeric() || a.type() == b.type())
    return "";
  auto rank = [](DType type) { return std::pair(isFloat(type), bitsOf(type)); };
  std::string wider(nameOf(std::ranges::max(a.type(), b.type(), {}, rank)));
  return "; give it one type throughout with a cast, such as " + quote(wider + "(...)");
}

llvm::SmallVector<Tile *> tilesOf(Value &value) {
  llvm::SmallVector<Tile *> tiles;
  if (auto *tile = value.as<Tile>())
    tiles.push_back(tile);
  if (auto *tuple = value.as<Tuple>())
    for (Value &item : *tuple)
      tiles.append(tilesOf(item));
  return tiles;
}

} // namespace tilec::frontend
