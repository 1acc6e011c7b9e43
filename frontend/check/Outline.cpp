//===- Outline.cpp - What a file declares ---------------------------------===//
#include "frontend/check/Outline.h"

#include "frontend/builtins/Builtin.h"

#include <set>

namespace tilec::frontend {
namespace {

void declare(std::set<std::string> &names, const std::string &name, Place place) {
  if (!names.insert(name).second)
    fail(Mistake::Duplicate, place, quote(name) + " is declared twice");
}

ArgumentOutline outlineArgument(const Parameter &argument, const EntryOutline &entry) {
  auto parameterAt = [&](const Expr &expr) -> std::string {
    if (expr.is(Expr::Kind::Ellipsis))
      return leadingAxes;
    return expr.is(Expr::Kind::Name) && llvm::is_contained(entry.parameters, expr.text) ? expr.text
                                                                                        : "";
  };
  using enum manifest::Mode;
  ArgumentOutline result{.name = argument.name,
                         .isTensor = argument.type->isTensor,
                         .mode = argument.mode.empty()    ? In
                                 : argument.mode == "out" ? Out
                                                          : InOut,
                         .hasDefault = !argument.value.is(Expr::Kind::Omitted),
                         .typeParameter = parameterAt(argument.type->element)};
  llvm::append_range(result.axisParameters, llvm::map_range(argument.type->shape, parameterAt));

  std::string name = quote(argument.name);
  if (!result.isTensor && result.mode != In)
    fail(Mistake::Declaration, argument.place,
         name + " is a scalar, which cannot be written; a tensor of no axes is " +
             quote(argument.type->element.text + "[]"));
  if (result.isTensor && result.hasDefault && result.mode != In)
    fail(Mistake::Declaration, argument.place, name + " is written, so it cannot have a default");
  if (result.isTensor && result.hasDefault && !argument.value.is(Expr::Kind::None))
    fail(Mistake::Declaration, argument.place,
         name + " is a tensor, so its default must be `None`");
  return result;
}

std::set<std::string> localsOf(const Item &item) {
  std::set<std::string> locals;
  for (const Parameter &local : llvm::concat<const Parameter>(item.parameters, item.arguments))
    declare(locals, local.name, local.place);
  return locals;
}

void outlineResults(const Item &func, EntryOutline &entry) {
  for (auto [index, type] : llvm::enumerate(func.results)) {
    Parameter result{"result" + (func.results.size() > 1 ? std::to_string(index) : ""),
                     type.element.place, "out", type};
    while (std::ranges::count(func.arguments, result.name, &Parameter::name))
      result.name += "_";
    result.type->isTensor = true;
    bool isGiven = entry.takes(leadingAxes);
    if (entry.arguments.emplace_back(outlineArgument(result, entry)).hasLeadingAxes() && !isGiven)
      fail(Mistake::Declaration, type.shape[0].place,
           "a result's `...` stands for an argument's leading axes, and no argument has `...`");
    entry.arguments.back().isResult = true;
  }
}

void checkDecorators(const Item &helper, const File &file) {
  for (const Expr &decorator : helper.decorators) {
    llvm::ArrayRef<Expr> parts = decorator.operands;
    if (parts[0].text != "gradient" || parts.size() != 2 || !parts[1].is(Expr::Kind::Name) ||
        helper.decorators.size() > 1)
      fail(Mistake::Declaration, decorator.place,
           parts[0].text == "grid"
               ? "`@grid` goes above an entry, which is written `kernel name(x: f32[N]):`, not "
                 "with `def`"
               : "the one decorator of a `def` is `@gradient(rule)`, which names another `def`");
    const Item *rule = file.find(parts[1].text);
    if (!rule || rule->kind != Item::Kind::Helper)
      fail(Mistake::UnknownName, parts[1].place, "there is no `def` named " + quote(parts[1].text));
    if (rule->arguments.size() != helper.arguments.size() + 2)
      fail(Mistake::Gradient, parts[1].place,
           quote(rule->name) + " must take the " + count(helper.arguments.size(), "argument") +
               " of " + quote(helper.name) + ", its result, and the result's gradient");
  }
}

} // namespace

EntryOutline outlineOf(const Item &item, const File &file) {
  std::set<std::string> locals = localsOf(item);
  EntryOutline entry{.name = item.name, .isFunc = item.kind == Item::Kind::Func};
  for (const Parameter &parameter : item.parameters)
    entry.parameters.push_back(parameter.name);
  for (const Parameter &argument : item.arguments) {
    entry.arguments.push_back(outlineArgument(argument, entry));
    for (const Expr &extent : argument.type->shape)
      for (const std::string &name : namesIn(extent)) {
        const Item *global = file.find(name);
        bool known =
            locals.contains(name) || findConstant(name) ||
            (global && llvm::is_contained({Item::Kind::Const, Item::Kind::Helper}, global->kind));
        if (!known && !llvm::is_contained(entry.dimensions, name))
          entry.dimensions.push_back(name);
      }
  }
  if (entry.isFunc)
    outlineResults(item, entry);
  return entry;
}

std::vector<std::string> namesIn(const Expr &expr) {
  if (expr.is(Expr::Kind::Name))
    return {expr.text};
  std::vector<std::string> names;
  bool callsName = expr.is(Expr::Kind::Call) && expr.operands[0].is(Expr::Kind::Name);
  for (const Expr &operand : llvm::drop_begin(expr.operands, callsName))
    llvm::append_range(names, namesIn(operand));
  return names;
}

std::vector<EntryOutline> outline(const File &file) {
  std::vector<EntryOutline> entries;
  for (const Item &item : file.items) {
    if (item.kind == Item::Kind::Kernel || item.kind == Item::Kind::Func) {
      entries.push_back(outlineOf(item, file));
      for (const Expr &decorator : item.decorators)
        if (decorator.operands[0].text == "gradient")
          fail(Mistake::Declaration, decorator.place,
               "`@gradient` stands above a `def`; call this entry from one");
    } else {
      localsOf(item);
      checkDecorators(item, file);
    }
  }
  return entries;
}

manifest::Definitions ArgumentOutline::shownBy(std::span<const int64_t> shape) const {
  manifest::Definitions shown;
  auto last = llvm::ArrayRef(axisParameters).drop_front(hasLeadingAxes());
  int64_t leading = std::ssize(shape) - std::ssize(last);
  if (hasLeadingAxes())
    shown.emplace(leadingAxes, std::max<int64_t>(leading, 0));
  if (hasLeadingAxes() ? leading >= 0 : leading == 0)
    for (auto [parameter, extent] : llvm::zip_equal(last, shape.last(last.size())))
      if (!parameter.empty() && extent >= 0)
        shown.emplace(parameter, extent);
  return shown;
}

bool EntryOutline::takes(std::string_view key) const {
  return llvm::is_contained(parameters, key) || llvm::is_contained(dimensions, key) ||
         llvm::any_of(arguments, [&](const ArgumentOutline &argument) {
           return key == leadingAxes
                      ? argument.hasLeadingAxes()
                      : argument.name == key && argument.isTensor && argument.hasDefault;
         });
}

} // namespace tilec::frontend
