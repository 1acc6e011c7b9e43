//===- Types.cpp - Promotion, and what a value must be --------------------===//
#include "frontend/check/Types.h"

#include "manifest/Element.h"

#include <cmath>

namespace tilec::frontend {
namespace {

double rounded(DType type, double real) { return manifest::toDouble(manifest::cast(type, real)); }

bool fits(const Number &number, DType type) {
  if (isFloat8(type))
    return std::isinf(number.real()) ? type == DType::F8E5M2
                                     : !(std::abs(number.real()) > rounded(type, 1e30));
  if (isFloat(type))
    return !std::isfinite(number.real()) || std::isfinite(rounded(type, number.real()));
  return isSigned(type) ? number.bits().isSignedIntN(bitsOf(type))
                        : number.bits().isIntN(bitsOf(type));
}

DType join(Emitter &emitter, DType a, DType b) {
  if (a == b)
    return a;
  if (isFloat(a) != isFloat(b))
    return widened(isFloat(a) ? a : b);
  if (bitsOf(a) < bitsOf(b))
    std::swap(a, b);
  bool conflict = isUnsigned(a) ? isSigned(b) && bitsOf(widened(b)) == bitsOf(a)
                                : isUnsigned(b) && bitsOf(b) == bitsOf(widened(a));
  if (conflict && bitsOf(a) >= 32)
    emitter.fail(Mistake::Type, "cannot combine " + quote(a) + " with " + quote(b) +
                                    "; cast one to the other's type");
  return widened(a);
}

/// The type that `number` and a value of `type` are combined in.
DType adopt(Emitter &emitter, const Number &number, DType type) {
  if (number.isBool())
    return join(emitter, DType::Bool, type);
  if (number.isFloat())
    return isFloat(type) ? type : DType::F32;
  if (isFloat(type))
    return rounded(type, number.real()) == number.real() ? type : widened(type);
  return type == DType::Bool ? DType::I64 : type;
}

} // namespace

bool isInteger(DType type) { return isSigned(type) || isUnsigned(type); }

bool isFloat8(DType type) { return type == DType::F8E4M3 || type == DType::F8E5M2; }

DType workingType(DType type) { return isFloat8(type) ? DType::F32 : type; }

int bitsOf(DType type) { return type == DType::Bool ? 1 : 8 * bytesOf(type); }

DType widened(DType type) {
  return bitsOf(type) >= 32 ? type : isFloat(type) ? DType::F32 : DType::I32;
}

DType commonType(Emitter &emitter, llvm::ArrayRef<Value> operands, Promotion promotion) {
  std::optional<DType> type;
  bool typed = llvm::any_of(operands, [](const Value &operand) { return operand.is<Tile>(); });
  for (const Value &operand : operands)
    if (asNumeric(emitter, operand).is<Tile>() || !typed)
      type = type ? join(emitter, *type, operand.type()) : operand.type();
  if (promotion != Promotion::Keep)
    type = widened(*type);
  for (const Value &operand : operands)
    if (const auto *number = operand.as<Number>())
      type = adopt(emitter, *number, *type);
  if (promotion == Promotion::Real && !isFloat(*type))
    type = DType::F32;
  return type == DType::F32 ? emitter.weak.defaultType : *type;
}

Tile promote(Emitter &emitter, const Value &value, DType to) {
  if (const auto *number = value.as<Number>(); number && to != DType::Bool && !fits(*number, to))
    emitter.fail(Mistake::Range, number->spell() + " does not fit in " + quote(to));
  if (value.is<Number>() && to == DType::F8E5M2)
    return {to, emitter.constant(to, *value.as<Number>())};
  return cast(emitter, value, to);
}

Value checkStorable(Emitter &emitter, const Value &value, DType to) {
  if (isFloat(asNumeric(emitter, value).type()) && isInteger(to))
    emitter.fail(Mistake::Type, describe(value) + " needs an explicit cast to become " + quote(to));
  return value;
}

Value asNumeric(Emitter &emitter, const Value &value) {
  if (const auto *tensor = value.as<const Tensor *>())
    emitter.fail(Mistake::Type, "a kernel reads " + describe(value) + " by subscripts, as in " +
                                    quote((*tensor)->name + "[...]"));
  if (!value.isNumeric())
    emitter.fail(Mistake::Type, "expected a number or a tile, not " + describe(value));
  return value;
}

Tile asTile(Emitter &emitter, const Value &value) {
  if (const auto *tile = value.as<Tile>())
    return *tile;
  return promote(emitter, value, commonType(emitter, value, Promotion::Keep));
}

Tile asIndex(Emitter &emitter, const Value &value, const std::string &what) {
  if (!isInteger(asNumeric(emitter, value).type()))
    emitter.fail(Mistake::Type, what + " must be an integer, not " + describe(value));
  return promote(emitter, value, DType::I64);
}

Tile asScalarIndex(Emitter &emitter, const Value &value, const std::string &what) {
  Tile index = asIndex(emitter, value, what);
  if (!index.shape().empty())
    emitter.fail(Mistake::Shape, what + " must be a scalar, not " + describe(value));
  return index;
}

int64_t asConstantInteger(Emitter &emitter, const Value &value, const std::string &what) {
  std::optional<Number> known = Value(asScalarIndex(emitter, value, what)).constant();
  if (!known)
    emitter.fail(Mistake::CompileTime,
                 what + " must be known at compile time; use a parameter in square brackets, "
                        "or fix a dimension with `-D`");
  return int64_t(known->integer());
}

bool asConstantBool(Emitter &emitter, const Value &value, const std::string &what) {
  std::optional<Number> known = value.constant();
  if (!known || !known->isBool())
    emitter.fail(Mistake::CompileTime, what + " must be `true` or `false` at compile time");
  return known->integer() != 0;
}

Shape asConstantIntegers(Emitter &emitter, const Value &value, const std::string &what) {
  Shape integers;
  for (const Value &item : value.is<Tuple>() ? *value.as<Tuple>() : Tuple(1, value))
    integers.push_back(asConstantInteger(emitter, item, what));
  return integers;
}

DType asType(Emitter &emitter, const Value &value) {
  if (!value.is<DType>())
    emitter.fail(Mistake::Type, "expected an element type such as `f32`, not " + describe(value));
  return *value.as<DType>();
}

} // namespace tilec::frontend
