//===- Grad.cpp - `grad` and `detach` -------------------------------------===//
#include "frontend/builtins/Builtin.h"

namespace tilec::frontend {

static Tuple asList(const Value &value) {
  return value.is<Tuple>() ? *value.as<Tuple>() : Tuple(1, value);
}

Value grad(Emitter &emitter, Arguments arguments) {
  if (!emitter.inFunc() || emitter.builder.getBlock() != emitter.entry)
    emitter.fail(Mistake::Gradient, "`grad` works on the whole tensors of a `func`, so it cannot "
                                    "stand in a kernel or in a `combine`");
  Tuple ys = asList(arguments[0]);
  Tuple given = arguments[2].is<None>() ? Tuple(ys.size()) : asList(arguments[2]);
  if (given.size() != ys.size())
    emitter.fail(Mistake::Gradient, "`grad` needs a seed for each of " + count(ys.size(), "value") +
                                        ", and is given " + std::to_string(given.size()));
  llvm::SmallVector<mlir::Value> outputs, seeds, inputs;
  for (auto [each, seed] : llvm::zip_equal(ys, given)) {
    Tile y = asTile(emitter, each);
    if (seed.is<None>() && !y.shape().empty())
      emitter.fail(Mistake::Gradient, "`grad` of " + describe(y) + " needs a `seed` of that " +
                                          "shape; or take the gradient of its `sum`");
    if (!isFloat(y.type))
      continue;
    Value factor = seed.is<None>() ? Number::of(1) : asNumeric(emitter, seed);
    Tile weights =
        cast(emitter, factor,
             factor.is<Tile>() && isFloat(factor.type()) && y.type != DType::F64 ? factor.type()
                                                                                 : widened(y.type));
    Shape shape = emitter.broadcastShape(weights.shape(), y.shape());
    outputs.push_back(emitter.broadcast(y.ir, shape));
    seeds.push_back(emitter.broadcast(weights.ir, shape));
  }

  llvm::SmallVector<DType> elements;
  llvm::SmallVector<mlir::Type> types;
  for (const Value &x : asList(arguments[1])) {
    const Tensor *tensor = x.is<Tile>() ? nullptr : *x.as<const Tensor *>();
    Tile variable = tensor ? Tile{tensor->type, tensor->view} : emitter.weak.widest(*x.as<Tile>());
    inputs.push_back(variable.ir);
    elements.push_back(widened(variable.type));
    types.push_back(
        emitter.irType(emitter.irType(elements.back()),
                       tensor ? asShape(emitter, tensor->shape) : Shape(variable.shape())));
  }
  if (inputs.empty())
    return Tuple();
  auto op = emitter.create<tile::GradOp>(types, outputs, seeds, inputs);
  Tuple gradients;
  for (auto [x, type, result] : llvm::zip_equal(asList(arguments[1]), elements, op.getResults()))
    gradients.push_back(cast(emitter, Tile{type, result}, x.is<Tile>() ? widened(x.type()) : type));
  return arguments[1].is<Tuple>() ? Value(gradients) : gradients[0];
}

Value detach(Emitter &emitter, Arguments arguments) {
  Value value = asNumeric(emitter, arguments[0]);
  if (auto *tile = value.as<Tile>(); tile && isFloat(tile->type)) {
    tile->ir = emitter.redirect(tile->ir, {});
    tile->origin = Tile::Origin::Computed;
  }
  return value;
}

} // namespace tilec::frontend
