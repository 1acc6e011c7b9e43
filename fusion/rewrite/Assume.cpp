//===- Assume.cpp - What a term comes to where something is masked --------===//
#include "fusion/rewrite/Assume.h"

#include <cmath>

using namespace mlir;

namespace tilec::fusion {
namespace {

bool isZero(Term term) { return term && (term->real() == 0.0 || term->integer() == 0); }
bool isInfinite(Term term) { return term && std::isinf(term->real().value_or(0)); }

} // namespace

Term Assumption::derive(Term term) {
  if (Term value = term->kind == Kind::Constant ? term : given(term))
    return value;
  if (term->kind != Kind::Map)
    return nullptr;
  Terms operands = term->operands;
  for (Term &operand : operands)
    if (Term value = valueOf(operand))
      operand = value;
  if (term->is<arith::SubFOp>() && isInfinite(operands[0]) && operands[1]->kind == Kind::RunningMax)
    return operands[0];
  if (dropsAlong && term->is<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>()) {
    auto hides = term->is<arith::AddFOp, arith::SubFOp>() ? isInfinite : isZero;
    for (int side : {0, 1})
      if (hides(operands[side]) && operands[1 - side]->kind != Kind::Constant &&
          !operands[1 - side]->passes(dropsAlong) &&
          (side == 0 || term->is<arith::AddFOp, arith::MulFOp>()))
        return operands[side];
  }
  Term folded = pool.rebuild(term, operands);
  return folded->kind == Kind::Constant ? folded : nullptr;
}

Term Assumption::valueOf(Term term) {
  if (auto found = known.find(term); found != known.end())
    return found->second;
  Term value = derive(term);
  return known[term] = value;
}

bool Assumption::isIdentity(Term term, arith::AtomicRMWKind kind) {
  Term value = valueOf(term), identity = pool.identity(kind, term->type);
  return isZero(identity) ? isZero(value) : value == identity;
}

bool Assumption::vanishes(Term reduction) {
  using enum arith::AtomicRMWKind;
  if (Term runningMax = reduction->runningMax())
    return isIdentity((*runningMax)[1], maximumf);
  return llvm::any_of(reduction->factors(),
                      [&](Term factor) { return isIdentity(factor, reduction->reduction()); });
}

} // namespace tilec::fusion
