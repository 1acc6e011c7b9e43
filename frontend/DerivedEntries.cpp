//===- DerivedEntries.cpp - The entries that `--grad` adds ----------------===//
#include "frontend/DerivedEntries.h"

#include "frontend/check/Outline.h"

#include <set>

namespace tilec::frontend {
namespace {

constexpr int highestOrder = 8, mostSaved = 10'000;

/// The type of an argument's gradient. That of one that is `None` is empty.
TypeExpr gradientTypeOf(const Parameter &argument) {
  using enum Expr::Kind;
  TypeExpr type = *argument.type;
  Place at = argument.place;
  Expr isAbsent{Comparison,
                at,
                "",
                {{Name, at, argument.name}, {Comparator, at, "is", {{None, at, "None"}}}}};
  for (Expr &extent : type.shape)
    if (argument.value.is(None) && !extent.is(Ellipsis))
      extent = {Conditional, at, "", {isAbsent, {Integer, at, "0"}, extent}};
  return type;
}

class Deriver {
public:
  Deriver(File &file, manifest::Gradients &gradients,
          llvm::function_ref<int(const DerivedEntry &)> countSaved)
      : file(file), gradients(gradients), countSaved(countSaved) {}

  std::vector<DerivedEntry> run() {
    if (gradients.order > highestOrder)
      throw Error{ErrorCode::Argument, "a func can be differentiated at most " +
                                           std::to_string(highestOrder) + " times"};
    std::set<std::string> unmatched(gradients.wrt.begin(), gradients.wrt.end());
    for (size_t index : llvm::seq(file.items.size())) {
      Item func = file.items[index];
      if (func.kind != Item::Kind::Func ||
          !llvm::all_of(func.arguments, [](const Parameter &each) { return each.mode.empty(); }) ||
          llvm::none_of(func.results,
                        [&](const TypeExpr &type) { return isFloatTensor(type, func); }))
        continue;
      std::vector<std::string> variables;
      for (const Parameter &each : func.arguments) {
        if (!each.type->isTensor || !isFloatTensor(*each.type, func))
          continue;
        bool isWanted = gradients.wrt.empty();
        for (const std::string &name : {each.name, func.name + "." + each.name}) {
          isWanted |= llvm::is_contained(gradients.wrt, name);
          unmatched.erase(name);
        }
        if (isWanted)
          variables.push_back(each.name);
      }
      size_t first = entries.size();
      if (!variables.empty())
        derive(func, func.name, variables, gradients.order);
      for (DerivedEntry &entry : llvm::drop_begin(entries, first))
        entry.declared.source = func.name;
    }
    if (!unmatched.empty())
      throw Error{
          ErrorCode::Argument,
          "there is no gradient by " + quote(*unmatched.begin()) + ", which must be a " +
              "float tensor argument of a func that has a float result and writes no argument"};
    return entries;
  }

private:
  /// A parameter goes by the module's definition, or by `wrt`, or else by its default.
  bool isFloatTensor(const TypeExpr &type, const Item &func) const {
    const Expr *element = &type.element;
    for (std::set<const Expr *> seen;
         element->is(Expr::Kind::Name) && seen.insert(element).second;) {
      auto parameter = std::ranges::find(func.parameters, element->text, &Parameter::name);
      if (parameter != func.parameters.end()) {
        auto isListed = [&](const Parameter &each) {
          return each.type->element.text == element->text &&
                 llvm::is_contained(gradients.wrt, func.name + "." + each.name);
        };
        if (auto defined = gradients.floats.find(element->text); defined != gradients.floats.end())
          return defined->second;
        if (llvm::any_of(func.arguments, isListed))
          return true;
      }
      const Item *constant = file.find(element->text);
      if (parameter == func.parameters.end() && !constant)
        return isFloat(
            manifest::parseElementType(element->text).value_or(manifest::ElementType::F32));
      element = parameter != func.parameters.end() ? &parameter->value : &constant->value;
    }
    return true;
  }

  /// `name` is that of the entry of `primal`.
  void derive(const Item &primal, const std::string &name, std::vector<std::string> variables,
              int order) {
    using enum DerivedEntry::Kind;
    auto known = gradients.saved.find(name);
    if (known == gradients.saved.end())
      known =
          gradients.saved.emplace(name, countSaved(declare(Backward, primal, variables, 0))).first;
    DerivedEntry pass =
        declare(Backward, primal, variables, std::clamp(known->second, 0, mostSaved));
    add(Forward, pass, name + "_forward");
    add(Backward, pass, name + "_backward");
    if (order < 2)
      return;
    add(Gradient, declare(Gradient, primal, variables, 0), name + "_gradient");
    Item next = file.items.back();
    for (const std::string &seed : next.derivation->seeds)
      if (!seed.empty())
        variables.push_back(seed);
    derive(next, std::string(entries.back().declared.name), variables, order - 1);
  }

  void add(DerivedEntry::Kind kind, DerivedEntry entry, std::string name) {
    while (file.find(name) ||
           llvm::any_of(entries, [&](auto &each) { return each.declared.name == name; }))
      name += "_";
    entry.kind = kind;
    entry.declared.name = name;
    entries.push_back(std::move(entry));
  }

  /// Adds an item to the file.
  DerivedEntry declare(DerivedEntry::Kind kind, const Item &primal,
                       const std::vector<std::string> &variables, int saved) {
    bool isJoint = kind != DerivedEntry::Kind::Gradient;
    Place at = primal.place;
    Item item{Item::Kind::Func, at, ".derived" + std::to_string(file.items.size())};
    item.parameters = primal.parameters;
    item.arguments = primal.arguments;
    Derivation &derivation = item.derivation.emplace(primal.name, variables);
    EntryOutline plain = outlineOf(primal, file);
    std::set<std::string> taken;
    auto unused = [&](std::string name) {
      while (plain.takes(name) || file.find(name) ||
             std::ranges::count(primal.arguments, name, &Parameter::name) ||
             !taken.insert(name).second)
        name += "_";
      return name;
    };
    auto take = [&](const std::string &name, TypeExpr type, const char *mode) {
      type.isTensor = true;
      return item.arguments.emplace_back(unused(name), at, mode, std::move(type)).name;
    };
    auto results = llvm::zip_equal(
        primal.results, llvm::ArrayRef(plain.arguments).take_back(primal.results.size()));
    for (auto [type, result] : results)
      derivation.stored.push_back(isJoint ? take(result.name, type, "out") : "");
    for (int slot : llvm::seq(saved))
      take("saved" + std::to_string(slot),
           {{Expr::Kind::Name, at, "f32"}, true, {{Expr::Kind::Integer, at, "0"}}}, "out");
    for (auto [type, result] : results)
      derivation.seeds.push_back(isFloatTensor(type, primal) ? take("d_" + result.name, type, "")
                                                             : "");
    for (Parameter &seed : llvm::drop_begin(item.arguments, primal.arguments.size()))
      seed.value = isJoint ? Expr() : Expr{Expr::Kind::None, at, "None"};
    for (const std::string &name : variables)
      item.results.push_back(
          gradientTypeOf(*std::ranges::find(primal.arguments, name, &Parameter::name)));

    DerivedEntry entry{kind,
                       item.name,
                       outlineOf(item, file),
                       int(primal.arguments.size()),
                       int(primal.results.size()),
                       saved};
    for (auto [result, name] :
         llvm::zip(llvm::drop_begin(entry.declared.arguments, item.arguments.size()), variables))
      result.name = unused("d_" + name);
    file.add(std::move(item));
    return entry;
  }

  File &file;
  manifest::Gradients &gradients;
  llvm::function_ref<int(const DerivedEntry &)> countSaved;
  std::vector<DerivedEntry> entries;
};

} // namespace

EntryOutline DerivedEntry::outline() const {
  EntryOutline shown = declared;
  if (kind == Kind::Gradient)
    return shown;
  for (int place : llvm::seq(results + saved)) {
    ArgumentOutline &argument = shown.arguments[firstResult + place];
    argument.isSaved = place >= results;
    argument.isResult = kind == Kind::Forward;
    argument.mode = kind == Kind::Forward ? manifest::Mode::Out : manifest::Mode::In;
  }
  if (kind == Kind::Forward)
    shown.arguments.resize(firstResult + results + saved);
  return shown;
}

std::vector<DerivedEntry> deriveEntries(File &file, manifest::Gradients &gradients,
                                        llvm::function_ref<int(const DerivedEntry &)> countSaved) {
  return Deriver(file, gradients, countSaved).run();
}

} // namespace tilec::frontend
