//===- Builtin.cpp - Finds built-ins; the grid and memory -----------------===//
#include "frontend/builtins/Builtin.h"

#include "frontend/check/Memory.h"

#include <limits>
#include <numbers>

namespace tilec::frontend {
namespace {

template <typename GridOp, int firstUnknown>
Value gridValue(Emitter &emitter, Arguments arguments) {
  if (emitter.inFunc())
    emitter.fail(Mistake::Call, "a `func` has no grid, as it works on whole tensors; number the "
                                "elements with `arange(N)`, or write a `kernel`");
  int64_t axis = asConstantInteger(emitter, arguments[0], "a grid's axis");
  if (axis < 0 || axis > 2)
    emitter.fail(Mistake::Range, "a grid's axis is 0, 1 or 2, not " + std::to_string(axis));
  return Tile{DType::I64, emitter.create<GridOp>(emitter.irType(DType::I64), uint32_t(axis)),
              Symbol::unknown(firstUnknown + int(axis))};
}

Value loadElements(Emitter &emitter, Arguments arguments) {
  return load(emitter, *arguments[0].as<Selection>(), arguments[1], arguments[2]);
}

Value storeElements(Emitter &emitter, Arguments arguments) {
  store(emitter, *arguments[0].as<Selection>(), arguments[1], arguments[2]);
  return {};
}

Value integers(Emitter &emitter, Arguments arguments) {
  if (!isInteger(asNumeric(emitter, arguments[0]).type()))
    asIndex(emitter, arguments[0], *arguments[1].as<std::string>());
  return arguments[0];
}

Value constantInteger(Emitter &emitter, Arguments arguments) {
  return Number::of(asConstantInteger(emitter, arguments[0], *arguments[1].as<std::string>()));
}

Value constantBool(Emitter &emitter, Arguments arguments) {
  return Number{asConstantBool(emitter, arguments[0], *arguments[1].as<std::string>())};
}

Value inFunc(Emitter &emitter, Arguments) { return Number{emitter.inFunc()}; }

Value isConstant(Emitter &, Arguments arguments) {
  return Number{arguments[0].constant().has_value()};
}

Value isFloatType(Emitter &emitter, Arguments arguments) {
  return Number{isFloat(asType(emitter, arguments[0]))};
}

Value isList(Emitter &, Arguments arguments) { return Number{arguments[0].is<Tuple>()}; }

constexpr Builtin table[] = {
    {"program_id", "axis", gridValue<tile::ProgramIdOp, 0>},
    {"num_programs", "axis", gridValue<tile::NumProgramsOp, gridUnknowns / 2>},
    {"load", "elements, mask=, other=", loadElements},
    {"store", "elements, value, mask=", storeElements},
    {"print", "...", print},
    {"grad", "y, x, seed=", grad},
    {"detach", "x", detach},
    {"_integers", "x, what", integers},
    {"_constant_integer", "x, what", constantInteger},
    {"_constant_bool", "x, what", constantBool},
    {"_is_constant", "x", isConstant},
    {"_is_float", "T", isFloatType},
    {"_is_list", "x", isList},
    {"_in_func", "", inFunc},
    {"range"},
    {"unroll"},
    {"parallel"},
};

std::array<llvm::ArrayRef<Builtin>, 7> families() {
  return {table,
          atomicBuiltins(),
          elementwiseBuiltins(),
          gatherBuiltins(),
          productBuiltins(),
          reductionBuiltins(),
          shapeBuiltins()};
}

} // namespace

const Builtin *findBuiltin(std::string_view name) {
  for (llvm::ArrayRef<Builtin> family : families())
    if (const auto *found = std::ranges::find(family, name, &Builtin::name); found != family.end())
      return found;
  return nullptr;
}

std::optional<Value> findConstant(std::string_view name) {
  if (std::optional<DType> type = manifest::parseElementType(name))
    return *type;
  if (name == "inf")
    return Number{std::numeric_limits<double>::infinity()};
  if (name == "nan")
    return Number{std::numeric_limits<double>::quiet_NaN()};
  if (name == "pi")
    return Number{std::numbers::pi};
  return std::nullopt;
}

std::vector<std::string> builtinNames() {
  std::vector<std::string> names = {"inf", "nan", "pi", "int", "true", "false"};
  for (int type = 0; type <= int(DType::F64); ++type)
    names.emplace_back(nameOf(DType(type)));
  for (llvm::ArrayRef<Builtin> family : families())
    for (const Builtin &builtin : family)
      names.emplace_back(builtin.name);
  return names;
}

} // namespace tilec::frontend
