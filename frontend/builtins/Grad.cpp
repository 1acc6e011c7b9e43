//===- Grad.cpp - `grad` and `detach` -------------------------------------===//
#include "frontend/builtins/Builtin.h"

namespace tilec::frontend {

static Tuple asList(const Value &value) {
  return value.is<Tuple>() ? *value.as<Tuple>() : Tuple(1, value);
}

Value grad(Emitter &emitter, Arguments arguments) {
  if (emitter.inParallel())
    emitter.fail(Mistake::Gradient, "`grad` cannot stand in a `parallel` loop");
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

  Tuple gradients = asList(arguments[1]);
  llvm::SmallVector<Tile *> variables = llvm::filter_to_vector(
      llvm::map_range(gradients, [](Value &x) { return x.as<Tile>(); }), [](Tile *x) { return x; });
  llvm::SmallVector<mlir::Type> types;
  for (Tile *x : variables) {
    Tile widest = emitter.weak.widest(*x);
    inputs.push_back(widest.ir);
    types.push_back(emitter.irType(emitter.irType(widened(widest.type)), x->shape()));
  }
  if (!inputs.empty()) {
    auto op = emitter.create<tile::GradOp>(types, outputs, seeds, inputs, emitter.callStart);
    for (auto [x, result] : llvm::zip_equal(variables, op.getResults()))
      *x = cast(emitter, Tile{widened(emitter.weak.widest(*x).type), result}, widened(x->type));
  }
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
