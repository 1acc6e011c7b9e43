//===- Reductions.cpp - Built-ins that combine along axes -----------------===//
#include "frontend/builtins/Builtin.h"

namespace tilec::frontend {
namespace {

using Kind = arith::AtomicRMWKind;
using enum Kind;

/// Reduces `tile` along `options`, which are `axis` and `keepdims`.
Tile reduce(Emitter &emitter, const Tile &tile, Kind kind, Arguments options) {
  Shape shape(tile.shape()), kept = shape;
  Shape axes = asAxesOrAll(emitter, options[0], shape.size());
  mlir::Value value = tile.ir;
  for (int64_t axis : llvm::reverse(axes)) {
    shape.erase(shape.begin() + axis);
    kept[axis] = 1;
    value = emitter.create<tile::ReduceOp>(emitter.irType(emitter.irType(tile.type), shape), kind,
                                           value, uint32_t(axis));
  }
  bool keeps = !options[1].is<None>() && asConstantBool(emitter, options[1], "`keepdims`");
  return {tile.type, keeps ? emitter.reshape(value, kept) : value};
}

template <Kind ofFloats, Kind ofIntegers>
Value accumulate(Emitter &emitter, Arguments arguments) {
  DType type = commonType(emitter, arguments[0], Promotion::Arithmetic);
  return reduce(emitter, promote(emitter, arguments[0], type),
                isFloat(type) ? ofFloats : ofIntegers, arguments.drop_front());
}

Value mean(Emitter &emitter, Arguments arguments) {
  Tuple summed = arguments.vec();
  if (DType type = asNumeric(emitter, summed[0]).type(); !isFloat(type) && bitsOf(type) < 64)
    summed[0] = cast(emitter, summed[0], DType::I64);
  Value total = accumulate<addf, addi>(emitter, summed);
  Shape reduced;
  for (int64_t axis : asAxesOrAll(emitter, arguments[1], arguments[0].shape().size()))
    reduced.push_back(arguments[0].shape()[axis]);
  Value terms = valueOf(emitter, countOf(emitter, reduced));
  return binary(emitter, Op::Divide, total,
                terms.is<Number>()
                    ? terms
                    : cast(emitter, terms, commonType(emitter, total, Promotion::Real)));
}

template <Kind kind>
Value quantify(Emitter &emitter, Arguments arguments) {
  return reduce(emitter, cast(emitter, arguments[0], DType::Bool), kind, arguments.drop_front());
}

template <Op op>
Value extreme(Emitter &emitter, Arguments arguments) {
  constexpr bool largest = op == Op::Max;
  const Value &x = asNumeric(emitter, arguments[0]), &y = arguments[1];
  if (y.is<None>()) {
    Kind kind = isFloat(x.type())         ? (largest ? maximumf : minimumf)
                : isSigned(x.type())      ? (largest ? maxs : mins)
                : x.type() == DType::Bool ? (largest ? ori : andi)
                                          : (largest ? maxu : minu);
    Tile working = promote(emitter, x, workingType(x.type()));
    return restore(emitter, reduce(emitter, working, kind, arguments.drop_front(2)), x.type());
  }
  if (!x.shape().empty() || !asNumeric(emitter, y).shape().empty() || !arguments[2].is<None>() ||
      !arguments[3].is<None>()) {
    std::string name = largest ? "max" : "min";
    emitter.fail(Mistake::Call, quote(name + "(a, b)") + " takes two scalars; for tiles use " +
                                    quote(name + "imum(a, b)") + ", or reduce with " +
                                    quote(name + "(x, axis=...)"));
  }
  return binary(emitter, op, x, y);
}

constexpr Builtin table[] = {
    {"sum", "x, axis=, *, keepdims=", accumulate<addf, addi>},
    {"prod", "x, axis=, *, keepdims=", accumulate<mulf, muli>},
    {"mean", "x, axis=, *, keepdims=", mean},
    {"any", "x, axis=, *, keepdims=", quantify<ori>},
    {"all", "x, axis=, *, keepdims=", quantify<andi>},
    {"max", "x, y=, *, axis=, keepdims=", extreme<Op::Max>},
    {"min", "x, y=, *, axis=, keepdims=", extreme<Op::Min>},
    {"reduce", "x, combine, *, axis=, keepdims=", reduceWithHelper},
    {"scan", "x, combine, *, axis=, reverse=", scanWithHelper},
};

} // namespace

llvm::ArrayRef<Builtin> reductionBuiltins() { return table; }

} // namespace tilec::frontend
