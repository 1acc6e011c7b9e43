//===- Term.cpp - One element of a tensor, as a formula of its axes -------===//
#include "fusion/terms/Term.h"

#include "support/Expected.h"

using namespace mlir;

namespace tilec::fusion {

int Node::passes(Term axis) const {
  for (auto [bound, depth] : nesting)
    if (bound == axis)
      return depth;
  return 0;
}

arith::AtomicRMWKind Node::reduction() const {
  using enum arith::AtomicRMWKind;
  if (kind == Kind::Reduce)
    return static_cast<arith::AtomicRMWKind>(number);
  if (!binds())
    throw Error{ErrorCode::Internal, "a term that binds no axis is taken for a reduction"};
  return kind == Kind::FinalMax ? maximumf : isa<FloatType>(type) ? addf : addi;
}

arith::CmpIPredicate Node::predicate() const {
  return cast<DictionaryAttr>(attribute).getAs<arith::CmpIPredicateAttr>("predicate").getValue();
}

std::optional<double> Node::real() const {
  auto constant = dyn_cast_if_present<FloatAttr>(attribute);
  return constant ? std::optional(constant.getValueAsDouble()) : std::nullopt;
}

std::vector<Term> termsIn(ArrayRef<Term> roots, function_ref<bool(Term)> enters) {
  llvm::SmallDenseSet<Term, 128> seen;
  SmallVector<Term, 96> all, work(roots);
  while (!work.empty()) {
    Term term = work.back();
    work.pop_back();
    if (!seen.insert(term).second)
      continue;
    all.push_back(term);
    if (term->kind != Kind::Axis && (!enters || enters(term)))
      llvm::append_range(work, term->operands);
  }
  llvm::sort(all, [](Term a, Term b) { return a->id < b->id; });
  return {all.begin(), all.end()};
}

} // namespace tilec::fusion
