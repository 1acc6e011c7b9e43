//===- Factors.cpp - Takes factors out of a sum ---------------------------===//
//
// The language lets a positive scale cross a cast to `bf16`, which has the range
// of `f32`, and a cast of exponentials to `f16`. No factor crosses any other.
//
//===----------------------------------------------------------------------===//
#include "fusion/rewrite/Factors.h"

#include "fusion/rewrite/Assume.h"
#include "fusion/terms/Ragged.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;

namespace tilec::fusion {
namespace {

/// These searches do not remember what they have seen, so each has a budget of terms.
constexpr int budget = 200;

bool isNonNegative(Term term, int &fuel) {
  auto holds = [&](Term each) { return isNonNegative(each, fuel); };
  ArrayRef<Term> operands = term->operands;
  if (--fuel < 0)
    return false;
  if (term->is<math::ExpOp, math::Exp2Op, math::AbsFOp, math::SqrtOp, math::RsqrtOp,
               arith::UIToFPOp>() ||
      (term->is<arith::MulFOp>() && operands[0] == operands[1]))
    return true;
  if (term->is<arith::AddFOp, arith::MulFOp, arith::DivFOp, arith::MinimumFOp, arith::ExtFOp,
               arith::TruncFOp, arith::SelectOp>())
    return llvm::all_of(operands.drop_front(term->is<arith::SelectOp>()), holds);
  if (term->is<arith::MaximumFOp>())
    return llvm::any_of(operands, holds);
  return term->binds() ? llvm::all_of(term->factors(), holds) : term->real() >= 0.0;
}

Term times(Pool &pool, Term a, Term b) {
  if (!a || !b)
    return a ? a : b;
  if (a->type != b->type) {
    Term &narrow = a->type.getIntOrFloatBitWidth() < b->type.getIntOrFloatBitWidth() ? a : b;
    narrow = pool.map<arith::ExtFOp>(narrow, (&narrow == &a ? b : a)->type);
  }
  return pool.map<arith::MulFOp>({a, b});
}

class Search {
public:
  Search(Pool &pool, Term axis, Leaf leaf) : pool(pool), axis(axis), leaf(leaf) {}

  Factored visit(Term term, Term mask) {
    if (--fuel < 0)
      return {term};
    if (!term->varies(axis) || term->kind != Kind::Map)
      return visitLeaf(term, mask);
    Term first = (*term)[0];
    if (term->is<arith::MulFOp>()) {
      Factored a = visit(first, mask), b = visit((*term)[1], mask);
      return {times(pool, a.rest, b.rest), times(pool, a.times, b.times),
              times(pool, a.over, b.over)};
    }
    if (term->is<arith::DivFOp>()) {
      Term second = (*term)[1];
      Factored a = visit(first, mask),
               b = second->varies(axis) ? Factored{second} : visit(second, mask);
      Term rest = b.rest ? pool.rebuild(term, {orOne(a.rest, first), b.rest}) : a.rest;
      return {rest, times(pool, a.times, b.over), times(pool, a.over, b.times)};
    }
    if (term->is<arith::SelectOp>())
      return visitMasked(term, mask);
    if (!term->is<arith::NegFOp, arith::ExtFOp, arith::TruncFOp>())
      return visitLeaf(term, mask);
    Factored inner = visit(first, mask);
    if (term->is<arith::TruncFOp>() && !mayCross(term->type, inner))
      return {term};
    return {pool.rebuild(term, orOne(inner.rest, first)), inner.times, inner.over};
  }

  Term orOne(Term rest, Term like) { return rest ? rest : pool.real(like->type, 1); }

private:
  Factored visitLeaf(Term term, Term mask) {
    if (!term->type.isF32() && !term->type.isF64())
      return {term};
    // A sum of no terms, or of masked ones, is 0 whatever its factors are.
    Factored found = leaf(term, mask);
    if (isLengthTest(mask) && (*mask)[0] == axis)
      mask = pool.less(pool.integer(0), (*mask)[1]);
    Term counts = mask->varies(axis) ? pool.reduce(arith::AtomicRMWKind::ori, axis, mask)
                                     : pool.both(mask, pool.less(pool.integer(0), axis->extent()));
    if (found.times)
      found.times = pool.select(counts, found.times, pool.real(term->type, 1));
    return found;
  }

  Factored visitMasked(Term select, Term mask) {
    for (int arm : {1, 2}) {
      if ((*select)[3 - arm]->real() != 0.0)
        continue;
      Term test = (*select)[0];
      test = arm == 1 ? test : pool.map<arith::XOrIOp>({test, pool.boolean(true)});
      Factored inner = visit((*select)[arm], pool.both(mask, test));
      // An online weight has the length's mask in its exponent.
      auto beyond = [&](Term each) { return each == test ? pool.boolean(false) : nullptr; };
      if (inner.rest && isLengthTest(test) &&
          Assumption(pool, beyond).isIdentity(inner.rest, arith::AtomicRMWKind::addf))
        return inner;
      Terms operands = select->operands;
      operands[arm] = orOne(inner.rest, select);
      return {pool.rebuild(select, operands), inner.times, inner.over};
    }
    return {select};
  }

  bool mayCross(Type type, const Factored &inner) {
    int left = budget;
    for (Term scale : {inner.times, inner.over})
      if (scale && (!scale->type.isF32() || !isNonNegative(scale, left)))
        return false;
    Term rest = inner.rest;
    while (rest && rest->is<arith::SelectOp>())
      rest = (*rest)[(*rest)[1]->real() ? 2 : 1];
    bool isBelowRunningMax =
        rest && rest->is<math::ExpOp>() && llvm::any_of(termsIn(rest), [&](Term each) {
          return each->kind == Kind::RunningMax && rest == weightOf(pool, (*each)[1], each, each);
        });
    return type.isBF16() ||
           (type.isF16() && rest && (isBelowRunningMax || matchShifted(pool, rest, axis)));
  }

  Pool &pool;
  Term axis;
  Leaf leaf;
  int fuel = budget;
};

/// `term` as `source - shift`, where only `shift` is made from reductions along `axis`.
std::optional<Shifted> separate(Pool &pool, Term term, Term axis, int &fuel) {
  if (!term->passes(axis))
    return Shifted{term, nullptr};
  if (!term->varies(axis))
    return Shifted{nullptr, pool.map<arith::NegFOp>(term)};
  if (--fuel < 0)
    return std::nullopt;
  auto negate = [&](Term x) {
    return x->is<arith::NegFOp>() ? (*x)[0] : pool.map<arith::NegFOp>(x);
  };
  if (term->is<arith::AddFOp, arith::SubFOp>()) {
    auto a = separate(pool, (*term)[0], axis, fuel), b = separate(pool, (*term)[1], axis, fuel);
    if (!a || !b)
      return std::nullopt;
    auto join = [&](Term x, Term y) {
      return x && y                      ? pool.rebuild(term, {x, y})
             : x || !y                   ? x
             : term->is<arith::SubFOp>() ? negate(y)
                                         : y;
    };
    auto isShifted = [](const Shifted &each) { return each.source && each.shift; };
    if (!isShifted(*a) && !isShifted(*b))
      return Shifted{join(a->source, b->source), join(a->shift, b->shift)};
    // The other side applies after the source and its shift have cancelled, and must stay there.
    bool isFirst = isShifted(*a);
    Term other = (*term)[isFirst];
    if (other->varies(axis))
      return std::nullopt;
    if (isFirst)
      return Shifted{a->source, a->shift, join(a->later, negate(other))};
    return Shifted{join(nullptr, b->source), join(nullptr, b->shift),
                   join(negate(other), b->later)};
  }
  return std::nullopt;
}

} // namespace

std::optional<Shifted> matchShifted(Pool &pool, Term term, Term axis) {
  if (!term->is<math::ExpOp, math::Exp2Op>())
    return std::nullopt;
  Term exponent = (*term)[0], one = pool.real(term->type, 1);
  Term rate = term->is<math::Exp2Op>() ? pool.real(term->type, std::numbers::ln2) : one;
  auto isFixed = [&](Term each) { return !each->varies(axis) && !each->passes(axis); };
  while (exponent->is<arith::MulFOp, arith::DivFOp, arith::NegFOp>()) {
    int side = exponent->is<arith::MulFOp>() && isFixed((*exponent)[0]);
    Terms operands = exponent->operands;
    if (operands.size() == 2 && !isFixed(operands[1 - side]))
      break;
    operands[side] = rate;
    rate = pool.rebuild(exponent, operands);
    exponent = (*exponent)[side];
  }
  int fuel = budget;
  std::optional<Shifted> parts = separate(pool, exponent, axis, fuel);
  auto isExtreme = [&](Term each) {
    using enum arith::AtomicRMWKind;
    return each->binds() && each->axis() == axis &&
           llvm::is_contained({maximumf, minimumf}, each->reduction());
  };
  if (!parts || !parts->source || !parts->shift || !llvm::any_of(termsIn(parts->shift), isExtreme))
    return std::nullopt;
  // A change of sign is exact, and a scale is not: it would leave large scores far from their
  // shift.
  Term sign = pool.map<math::CopySignOp>({one, rate});
  return Shifted{times(pool, parts->source, sign), times(pool, parts->shift, sign),
                 parts->later ? times(pool, parts->later, sign) : nullptr,
                 pool.map<math::AbsFOp>(rate)};
}

bool isShiftedSum(Pool &pool, Term sum) {
  return sum->isSum() &&
         llvm::any_of(termsIn(sum->factors(), [](Term term) { return !term->binds(); }),
                      [&](Term term) { return matchShifted(pool, term, sum->axis()).has_value(); });
}

bool sumMayOverflow(Term sum) {
  Term term = sum->factors()[0];
  if (term->is<arith::SelectOp>() && (*term)[2]->real() == 0.0)
    term = (*term)[1];
  return sum->kind == Kind::Product || !term->is<math::ExpOp>();
}

Term weightOf(Pool &pool, Term source, Term shift, Term runningMax) {
  NamedAttribute onlySummed(
      "fastmath", pool.builder.getAttr<arith::FastMathFlagsAttr>(arith::FastMathFlags::afn));
  return pool.map<math::ExpOp>(
      times(pool, pool.map<arith::SubFOp>({source, shift}), (*runningMax)[2]), {}, onlySummed);
}

Term takeFactors(Pool &pool, Term sum, Leaf leaf, function_ref<Term(Term)> finish) {
  Search search(pool, sum->axis(), leaf);
  Factored all{};
  Terms operands = sum->operands;
  for (Term &factor : MutableArrayRef(operands).slice(1, sum->factors().size())) {
    Factored found = search.visit(factor, pool.boolean(true));
    if (!found.times && !found.over)
      continue;
    factor = search.orOne(found.rest, factor);
    all = {nullptr, times(pool, all.times, found.times), times(pool, all.over, found.over)};
  }
  if (!all.times && !all.over)
    return sum;
  Term result = pool.rebuild(sum, operands), one = pool.real(sum->type, 1);
  result = finish ? finish(result) : result;
  result = times(pool, result, all.times);
  if (all.over)
    result = pool.map<arith::DivFOp>({result, times(pool, all.over, one)});
  return result;
}

} // namespace tilec::fusion
