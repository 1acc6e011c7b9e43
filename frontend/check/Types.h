//===- Types.h - Promotion, casts, and what a value must be ---------------===//
#pragma once

#include "frontend/check/Emitter.h"

namespace tilec::frontend {

bool isInteger(DType type);
bool isFloat8(DType type);
int bitsOf(DType type);
/// The type that arithmetic on `type` is computed in: at least 32 bits wide.
DType widened(DType type);

enum class Promotion {
  Keep,       ///< Operands of one type keep it, as in `where`.
  Arithmetic, ///< As in `+`.
  Real,       ///< As in `/`: integers become floats.
};

/// The type in which `operands`, which must be numeric, are combined.
DType commonType(Emitter &emitter, llvm::ArrayRef<Value> operands, Promotion promotion);

/// The cast that the user writes: `T(value)`.
Tile cast(Emitter &emitter, const Value &value, DType to);
/// A cast that the user does not write, so a number must fit.
Tile promote(Emitter &emitter, const Value &value, DType to);
/// The type in which `max`, `abs` and their kin act on `type`: `f32` for an 8-bit float.
DType workingType(DType type);
/// Undoes a cast to `workingType(to)`. Unlike `cast`, it keeps an infinity.
Tile restore(Emitter &emitter, const Tile &tile, DType to);
/// Refuses to let a float become an integer unless the user says so; returns `value`.
Value checkStorable(Emitter &emitter, const Value &value, DType to);

// Each of these reports a value of the wrong sort. `what` names it in the message.
Value asNumeric(Emitter &emitter, const Value &value);
Tile asTile(Emitter &emitter, const Value &value);
/// An integer of any type and shape, as `int`.
Tile asIndex(Emitter &emitter, const Value &value, const std::string &what);
Tile asScalarIndex(Emitter &emitter, const Value &value, const std::string &what);
int64_t asConstantInteger(Emitter &emitter, const Value &value, const std::string &what);
bool asConstantBool(Emitter &emitter, const Value &value, const std::string &what);
/// A list of compile-time integers, or one alone.
Shape asConstantIntegers(Emitter &emitter, const Value &value, const std::string &what);
DType asType(Emitter &emitter, const Value &value);

} // namespace tilec::frontend
