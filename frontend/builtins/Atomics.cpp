//===- Atomics.cpp - Built-ins that update a tensor atomically ------------===//
#include "frontend/builtins/Builtin.h"
#include "frontend/check/Memory.h"

namespace tilec::frontend {
namespace {

using Kind = arith::AtomicRMWKind;
using enum Kind;

template <Kind ofFloats, Kind ofSigned = ofFloats, Kind ofUnsigned = ofSigned>
Value update(Emitter &emitter, Arguments arguments) {
  const Selection &access = *arguments[0].as<Selection>();
  DType type = access.tensor->type;
  Kind kind = isFloat(type) ? ofFloats : isSigned(type) ? ofSigned : ofUnsigned;
  return exchange(emitter, access, kind, arguments[1], {}, arguments[2], arguments[3]);
}

template <Kind kind>
Value updateBits(Emitter &emitter, Arguments arguments) {
  const Tensor &tensor = *arguments[0].as<Selection>()->tensor;
  if (isFloat(tensor.type))
    emitter.fail(Mistake::Type, "a bitwise atomic takes integers, and " + quote(tensor.name) +
                                    " holds " + quote(tensor.type));
  return update<kind>(emitter, arguments);
}

Value compareAndSwap(Emitter &emitter, Arguments arguments) {
  return exchange(emitter, *arguments[0].as<Selection>(), assign, arguments[2],
                  asNumeric(emitter, arguments[1]), arguments[3], arguments[4]);
}

constexpr std::string_view parameters = "elements, value, mask=, order=";

constexpr Builtin table[] = {
    {"atomic_add", parameters, update<addf, addi>},
    {"atomic_max", parameters, update<maximumf, maxs, maxu>},
    {"atomic_min", parameters, update<minimumf, mins, minu>},
    {"atomic_and", parameters, updateBits<andi>},
    {"atomic_or", parameters, updateBits<ori>},
    {"atomic_xor", parameters, updateBits<xori>},
    {"atomic_xchg", parameters, update<assign>},
    {"atomic_cas", "elements, expected, value, mask=, order=", compareAndSwap},
};

} // namespace

llvm::ArrayRef<Builtin> atomicBuiltins() { return table; }

} // namespace tilec::frontend
