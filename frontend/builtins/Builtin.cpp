//===- Builtin.cpp - Finds built-ins; the grid, memory and products -------===//
#include "frontend/builtins/Builtin.h"

#include "frontend/check/Memory.h"

#include <limits>
#include <numbers>

namespace tilec::frontend {
namespace {

template <typename GridOp, int firstUnknown>
Value gridValue(Emitter &emitter, Arguments arguments) {
  int64_t axis = asConstantInteger(emitter, arguments[0], "a grid's axis");
  if (axis < 0 || axis > 2)
    emitter.fail(Mistake::Range, "a grid's axis is 0, 1 or 2, not " + std::to_string(axis));
  return Tile{DType::I64, emitter.create<GridOp>(emitter.irType(DType::I64), uint32_t(axis)),
              Symbol::unknown(firstUnknown + int(axis))};
}

Value loadElements(Emitter &emitter, Arguments arguments) {
  return load(emitter, *arguments[0].as<Access>(), arguments[1], arguments[2]);
}

Value storeElements(Emitter &emitter, Arguments arguments) {
  store(emitter, *arguments[0].as<Access>(), arguments[1], arguments[2]);
  return {};
}

Value dot(Emitter &emitter, Arguments arguments) {
  const auto *precision = arguments[2].as<std::string>();
  if (precision && (*precision == "tf32" || *precision == "tf32x3"))
    emitter.unsupported("the precision " + quote(*precision));
  if (!arguments[2].is<None>())
    emitter.fail(Mistake::Call, R"(`precision` is "tf32" or "tf32x3")");
  return product(emitter, arguments[0], arguments[1]);
}

constexpr Builtin table[] = {
    {"program_id", "axis", gridValue<tile::ProgramIdOp, 0>},
    {"num_programs", "axis", gridValue<tile::NumProgramsOp, gridUnknowns / 2>},
    {"load", "elements, mask=, other=", loadElements},
    {"store", "elements, value, mask=", storeElements},
    {"dot", "a, b, precision=", dot},
    {"range"},
    {"unroll"},
};

constexpr std::string_view lacking[] = {
    "argmax",     "argmin",     "argsort",   "atomic_add",  "atomic_and", "atomic_cas",
    "atomic_max", "atomic_min", "atomic_or", "atomic_xchg", "atomic_xor", "concat",
    "cumprod",    "cumsum",     "empty",     "flip",        "histogram",  "print",
    "rand",       "randint",    "randn",     "reduce",      "scan",       "sort",
    "stack",      "take_along", "topk"};

} // namespace

const Builtin *findBuiltin(std::string_view name) {
  for (llvm::ArrayRef<Builtin> family :
       {llvm::ArrayRef(table), elementwiseBuiltins(), reductionBuiltins(), shapeBuiltins()})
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

bool isUnsupported(std::string_view name) { return llvm::is_contained(lacking, name); }

} // namespace tilec::frontend
