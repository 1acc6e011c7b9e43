//===- SavedTypes.cpp - How precisely a value is saved --------------------===//
#include "gradient/SavedTypes.h"

#include "gradient/Identities.h"
#include "gradient/Logits.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilec::gradient {
namespace {

/// Whether it is a product of narrow floats, perhaps moved about and added to.
bool isActivation(Value value) {
  Operation *op = value.getDefiningOp();
  if (auto dot = dyn_cast_if_present<tile::DotOp>(op))
    return productTypeOf(dot).isBF16();
  return op && (isView(op) || isa<arith::AddFOp, arith::SubFOp>(op)) &&
         llvm::any_of(op->getOperands(),
                      [](Value each) { return each.hasOneUse() && isActivation(each); });
}

/// Whether `op` only moves an operand's elements, or multiplies them by a constant.
bool isLinear(Operation *op) {
  return isView(op) || isa<arith::NegFOp>(op) ||
         (isa<arith::MulFOp, arith::DivFOp>(op) &&
          llvm::any_of(op->getOperands(), [](Value each) { return constantOf(each).has_value(); }));
}

/// Whether a small relative error in it stays small: nothing else is taken from it, and no step
/// depends on more than its sign.
bool isSmoothlyUsed(Value value) {
  SetVector<Value> reached;
  DenseSet<Value> multiples{value};
  reached.insert(value);
  for (size_t next = 0; next < reached.size(); ++next)
    for (Operation *user : reached[next].getUsers())
      if (!isa<tile::DotOp, tile::ReduceOp, arith::CmpFOp>(user)) {
        reached.insert_range(user->getResults());
        if (multiples.contains(reached[next]) && isLinear(user))
          multiples.insert(user->getResult(0));
      }
  return llvm::all_of(reached, [&](Value each) {
    return llvm::all_of(each.getUsers(), [&](Operation *user) {
      Value other =
          user->getOperands()[user->getOperand(0) == each ? user->getNumOperands() - 1 : 0];
      if (isa<arith::CmpFOp>(user))
        return multiples.contains(each) && constantOf(other) == 0.0;
      if (isa<arith::AddFOp, arith::SubFOp>(user))
        return reached.contains(other) || (constantOf(other) && !multiples.contains(each));
      return !isa<math::FloorOp, math::CeilOp, math::TruncOp, math::RoundEvenOp, arith::RemFOp,
                  math::SinOp, math::CosOp, math::TanOp, arith::FPToSIOp, arith::FPToUIOp,
                  arith::BitcastOp>(user);
    });
  });
}

} // namespace

Type savedTypeOf(Value value) {
  Type type = getElementTypeOrSelf(value);
  if (type.isF32() &&
      (isHead(value.getDefiningOp()) || (isActivation(value) && isSmoothlyUsed(value))))
    return BFloat16Type::get(type.getContext());
  return type.isInteger(1) ? IntegerType::get(type.getContext(), 8) : type;
}

} // namespace tilec::gradient
