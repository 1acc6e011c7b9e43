//===- Sightings.cpp - What the checker has seen at each place ------------===//
#include "frontend/check/Sightings.h"

#include "frontend/check/Names.h"
#include "frontend/check/Views.h"

#include "llvm/ADT/StringExtras.h"

namespace tilec::frontend {
namespace {

constexpr int maxVisits = 64;
constexpr size_t maxValues = 8, longestLabel = 60;

void add(Sighting &sighting, const std::string &value) {
  if (sighting.values.size() < maxValues && !llvm::is_contained(sighting.values, value))
    sighting.values.push_back(value);
}

std::string spellType(DType type) { return type == DType::I64 ? "int" : std::string(nameOf(type)); }

std::string spellTensor(Emitter &emitter, const Tensor &tensor) {
  using manifest::Mode;
  std::string mode = !tensor.declared || tensor.mode == Mode::In ? ""
                     : tensor.mode == Mode::Out                  ? "out "
                                                                 : "inout ";
  if (emitter.inFunc())
    return mode + spellType(tensor.type) + emitter.spell(shapeOf(emitter, tensor));
  const manifest::Argument &argument = *std::ranges::find(emitter.instance.signature.arguments,
                                                          tensor.name, &manifest::Argument::name);
  std::vector<std::string> extents;
  for (auto [size, declared] : llvm::zip_equal(tensor.shape, argument.shape))
    extents.push_back(size.constant() ? size.constant()->spell() : declared.text);
  return mode + spellType(tensor.type) + "[" + llvm::join(extents, ", ") + "]";
}

/// Its type or, if it has none, the value itself.
std::string spellValue(Emitter &emitter, const Value &value) {
  if (const auto *tile = value.as<Tile>())
    return spellType(tile->type) + (tile->shape().empty() ? "" : emitter.spell(tile->shape()));
  if (const auto *tensor = value.as<const Tensor *>())
    return spellTensor(emitter, **tensor);
  if (const auto *tuple = value.as<Tuple>()) {
    auto each = [&](const Value &item) { return spellValue(emitter, item); };
    return "(" + llvm::join(llvm::map_range(*tuple, each), ", ") + ")";
  }
  if (const auto *type = value.as<DType>())
    return spellType(*type);
  if (const auto *number = value.as<Number>())
    return number->spell();
  return value.is<None>() ? "None" : describe(value);
}

} // namespace

void Sightings::merge(const Sightings &other) {
  for (const auto &[place, theirs] : other.byPlace) {
    Sighting &own = byPlace.try_emplace(place, theirs).first->second;
    for (const std::string &value : theirs.values)
      add(own, value);
  }
}

void sight(Context &context, const Expr &expr, const Value &value) {
  using Kind = Expr::Kind;
  auto [source, line, column] = expr.place;
  if (!context.sightings || source == context.prelude.sources[0].get() ||
      !llvm::is_contained({Kind::Name, Kind::Attribute, Kind::Call, Kind::Subscript, Kind::Unary,
                           Kind::Binary, Kind::Logical, Kind::Comparison},
                          expr.kind) ||
      value.is<Unset>() || value.is<std::string>() || (expr.is(Kind::Call) && value.is<None>()))
    return;
  Sighting &sighting = context.sightings->byPlace[{source, line, column}];
  if (++sighting.visits > maxVisits)
    return;
  if (value.is<const Item *>() || value.is<const Builtin *>()) {
    sighting.item = value.is<const Item *>() ? *value.as<const Item *>() : nullptr;
    sighting.builtin = value.is<const Builtin *>() ? *value.as<const Builtin *>() : nullptr;
    return;
  }
  if (expr.is(Kind::Name) && !context.frame->variables.contains(expr.text))
    if (const Item *item = findItem(context, expr.text); item && item->kind == Item::Kind::Const)
      sighting.item = item;

  std::string label = spell(expr), text = spellValue(context.emitter, value);
  if (label == text)
    return;
  if (label.size() > longestLabel)
    label = label.substr(0, longestLabel) + " ...";
  bool isItself = value.is<Number>() || value.is<DType>() || value.is<None>();
  if (value.is<Tile>() && value.constant())
    text += " = " + value.constant()->spell();
  add(sighting, label + (isItself ? " = " : ": ") + text);
}

void sightBindings(Context &context, llvm::ArrayRef<Statement> block) {
  if (!context.sightings)
    return;
  const Frame &frame = *context.frame;
  auto sightVariable = [&](const std::string &name, Place place) {
    if (auto found = frame.variables.find(name); found != frame.variables.end())
      sight(context, {Expr::Kind::Name, place, name}, found->second);
  };
  if (block.data() == frame.item->body.data())
    for (const Parameter &each :
         llvm::concat<const Parameter>(frame.item->parameters, frame.item->arguments))
      sightVariable(each.name, each.place);
  else if (frame.statement && frame.statement->kind == Statement::Kind::For)
    sightVariable(frame.statement->exprs[0].text, frame.statement->exprs[0].place);
}

} // namespace tilec::frontend
