//===- Verify.cpp - The invariants of a formula ---------------------------===//
#include "fusion/terms/Print.h"
#include "support/Expected.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

const char *faultOfAccess(const Pool &pool, Term access) {
  const View &view = pool.view(access->number);
  if (access->indices().size() != view.axes.size())
    return "an access has not one index for each axis of its view";
  if (llvm::any_of(access->indices(), [](Term index) { return !index->type.isInteger(64); }))
    return "an index is not an `i64`";
  if (access->type != view.element)
    return "an access has not the type of its view";
  if (access->kind == Kind::Write && access->free.size() != access->domain().size())
    return "a write varies along an axis outside its domain";
  return nullptr;
}

const char *faultOf(const Pool &pool, Term term) {
  if (term->isAccess())
    return faultOfAccess(pool, term);
  if (term->kind >= Kind::Reduce && term->kind <= Kind::First && term->axis()->kind != Kind::Axis)
    return "a term runs along what is no axis";
  if (term->kind == Kind::Product && (*term)[1]->type != (*term)[2]->type)
    return "the factors of a product differ in type";
  if (term->kind == Kind::Reduce && (*term)[1]->type != term->type)
    return "a reduction has not the type of its terms";
  if (term->binds() && term->runningMax() && term->runningMax()->axis() != term->axis())
    return "a running maximum is along another axis than its sum";
  return nullptr;
}

} // namespace

void verify(const Pool &pool, const Formula &formula) {
  for (Term term : formula.terms())
    if (const char *fault = faultOf(pool, term))
      throw Error{ErrorCode::Internal, fault};
  for (Term effect : formula.effects) {
    if (effect->kind != Kind::Write && effect->kind != Kind::Debug)
      throw Error{ErrorCode::Internal, "an effect is no write, assert or print"};
    if (!llvm::all_of(effect->free, [&](Term a) { return llvm::is_contained(formula.axes, a); }))
      throw Error{ErrorCode::Internal, "an effect varies along an axis that its formula lacks"};
  }
}

} // namespace tilec::fusion
