//===- Assume.cpp - What a term comes to where something is masked --------===//
#include "fusion/rewrite/Assume.h"

#include <cmath>

using namespace mlir;

namespace tilec::fusion {
namespace {

bool isZero(Term term) { return term && (term->real() == 0.0 || term->integer() == 0); }
bool isInfinite(Term term) { return term && std::isinf(term->real().value_or(0)); }

/// Whether `term` may be a row's total or its logarithm, as it comes out if the row is all masked.
/// It may have been made along another axis, or by an earlier kernel.
bool isBareStatistic(const Pool &pool, Term term) {
  auto isGuard = [](Term each) {
    return each->is<arith::SelectOp>() && std::isfinite((*each)[1]->real().value_or(NAN));
  };
  auto enters = [&](Term each) { return each->kind == Kind::Map && !isGuard(each); };
  return llvm::any_of(termsIn(term, enters), [&](Term each) {
    return each->binds() || (each->kind == Kind::Read &&
                             pool.tensorOf(each) >= std::ssize(pool.signature.arguments));
  });
}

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
  bool mayCancel = dropsAlong && term->is<arith::SubFOp, arith::DivFOp>() &&
                   operands[0]->kind == Kind::Constant && !operands[1]->varies(dropsAlong) &&
                   isBareStatistic(pool, operands[1]);
  if (dropsAlong && !mayCancel &&
      term->is<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>()) {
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
