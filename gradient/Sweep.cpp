//===- Sweep.cpp - One walk back from some outputs to some inputs ---------===//
#include "gradient/Sweep.h"

#include "gradient/Identities.h"
#include "support/Expected.h"

using namespace mlir;

namespace tilec::gradient {

static bool isFloat(Value value) { return isa<FloatType>(getElementTypeOrSelf(value)); }

void Sweep::findActive(ArrayRef<Operation *> ops, ValueRange outputs) {
  for (auto [place, op] : llvm::enumerate(ops)) {
    auto redirect = dyn_cast<tile::RedirectOp>(op);
    bool depends = llvm::any_of(redirect ? redirect.getArguments() : op->getOperands(),
                                [&](Value operand) { return active.contains(operand); });
    depends = memory.spread(op, depends);
    if (!depends || (!Memory::writes(op) && llvm::none_of(op->getResults(), isFloat)))
      continue;
    const Rule *rule = ruleFor(op->getName().getStringRef());
    if (!rule)
      throw Error{ErrorCode::Internal,
                  "`" + op->getName().getStringRef().str() + "` has no rule for its gradient"};
    if (!*rule || isCancelledShift(ops.drop_front(place), outputs))
      continue;
    activeOps.insert(op);
    active.insert_range(llvm::make_filter_range(op->getResults(), isFloat));
  }
}

void Sweep::add(Value value, Var gradient, OpOperand *source) {
  if (!gradient || !active.contains(value))
    return;
  if (Type type = getElementTypeOrSelf(value); type.isF64() != gradient.element().isF64()) {
    auto [plain, mask] = gradient.unmasked();
    gradient = plain.to(widened(type)).onlyWhere(mask);
  }
  Gradient &known = gradients[value];
  if (rounds && rounds->isOuter(value)) {
    Var total = rounds->total(gradient);
    known = {rounds->afterwards([&] { return accumulate(known.sum, total); })};
    return;
  }
  known = {accumulate(known.sum, gradient), known.sum ? nullptr : source};
}

void Sweep::goBack(ArrayRef<Operation *> ops) {
  Location start = builder.getLoc();
  for (Operation *op : llvm::reverse(ops)) {
    auto hasGradient = [&](Value result) { return bool(gradientOf(result)); };
    if (!Memory::writes(op) && (!isActive(op) || llvm::none_of(op->getResults(), hasGradient)))
      continue;
    builder.setLoc(op->getLoc());
    Vars passed = (*ruleFor(op->getName().getStringRef()))(*this, op);
    for (auto [operand, gradient] : llvm::zip(op->getOpOperands(), passed))
      add(operand.get(), gradient, &operand);
  }
  builder.setLoc(start);
}

Vars Sweep::run(ArrayRef<Operation *> ops, ValueRange outputs, ArrayRef<Var> seeds,
                ValueRange inputs) {
  variables = inputs;
  for (Value input : inputs)
    if (!memory.watch(input, ops))
      active.insert(input);
  SmallVector<Operation *> all;
  for (Operation *op : ops) {
    all.push_back(op);
    if (auto loop = dyn_cast<tile::ParallelOp>(op))
      llvm::append_range(all, llvm::make_pointer_range(*loop.getBody()));
  }
  findActive(all, outputs);

  for (auto [output, seed] : llvm::zip_equal(outputs, seeds))
    add(output, seed);
  goBack(ops);
  return llvm::map_to_vector<3>(
      inputs, [&](Value input) { return memory.found(input).value_or(gradientOf(input)); });
}

} // namespace tilec::gradient
