//===- Scatters.cpp - A scatter, as a sum over what reaches each element --===//
//
// Element `j` of a scatter is the sum of the values whose index is `j`. Solving that
// equation for one of the values' axes takes the axis out of the sum:
//
//   y[p + t] += g[p, t]   =>   y[j] = sum(t, g[j - t, t])
//   y[h // R] += g[h]     =>   y[j] = sum(r, g[j * R + r])
//
// An equation that cannot be solved stays as a mask.
//
//===----------------------------------------------------------------------===//
#include "fusion/lower/Scatters.h"

#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Sizes.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// A search through this many values, or for this many elements, costs less than atomics do.
constexpr int64_t longestCheapSearch = 16;

bool isShort(Term extent) { return extent->integer().value_or(INT64_MAX) <= longestCheapSearch; }

class Solver {
public:
  Solver(Pool &pool, ArrayRef<Term> axes, ArrayRef<Term> indices)
      : pool(pool), place(axes), indices(indices) {
    llvm::copy_if(axes, std::back_inserter(open), [](Term axis) { return !axis->integer(); });
  }

  Preimage solve(ArrayRef<Term> targets, ArrayRef<Term> shape) {
    while (llvm::any_of(termsIn(indices), [&](Term term) { return split(term); })) {
    }
    // Where only one axis fits, taking it leaves the other equations more to choose from.
    for (bool guesses : {false, true})
      for (size_t k = 0; k < indices.size();)
        k = eliminate(indices[k], targets[k], guesses) ? 0 : k + 1;

    Preimage found{place, open, pool.isInside(bounded, bounds)};
    for (auto [index, target, extent] : llvm::zip_equal(indices, targets, shape)) {
      if (index != target)
        found.mask = pool.both(found.mask, pool.compare(arith::CmpIPredicate::eq, index, target));
      found.searches |= !isShort(extent) && llvm::any_of(open, [&](Term axis) {
        return pool.subtract(index, target)->varies(axis) && !isShort(axis->extent());
      });
    }
    return found;
  }

private:
  bool isOpen(Term axis) const { return llvm::is_contained(open, axis); }

  Term newAxis(Term extent) {
    return extent->integer() == 1 ? pool.integer(0) : open.emplace_back(pool.freshAxis(extent));
  }

  void replace(Term axis, Term image) {
    llvm::erase(open, axis);
    for (Terms *terms : {&place, &indices, &bounded})
      *terms = pool.substitute(*terms, axis, image);
    if (llvm::is_contained(unbounded, axis))
      return;
    bounded.push_back(image);
    bounds.push_back(axis->extent());
  }

  /// If `quotient` is an axis divided by `n`, makes two axes of that: the quotient, and the rest.
  bool split(Term quotient) {
    if (!quotient->is<arith::FloorDivSIOp>() || !isOpen((*quotient)[0]) ||
        !isKnownAtLaunch((*quotient)[1]))
      return false;
    Term axis = (*quotient)[0], safe = (*quotient)[1], one = pool.integer(1);
    // The language guards a division: it is `axis // safe * factor`, and both differ from the
    // plain `n` and 1 only if `n` is not positive.
    Term n = safe, factor = one;
    if (safe->is<arith::MaxSIOp>() && (*safe)[1] == one) {
      n = (*safe)[0];
      factor = pool.min(n, one);
    } else if (safe->is<arith::SelectOp>() && (*safe)[1] == one) {
      n = (*safe)[2];
      factor = pool.select((*safe)[0], n, one);
    }
    auto [times, rest] = expand(axis->extent()).divide(expand(n));
    // If the axis has `n` as a factor, and any elements, `n` is positive.
    bool isExact = rest.isZero() && !n->mayOverflow;
    if (!isExact && !isAtMost(pool, pool.integer(factor == one), n))
      return false;
    Term whole = pool.multiply(quotient, factor), inner = n;
    if (!isExact && factor != one) {
      // Dividing by 0 gives 0, as dividing by the whole extent would.
      auto isBare = [&](Term term) {
        return term != whole && llvm::is_contained(term->operands, quotient);
      };
      if (llvm::is_contained(indices, quotient) || llvm::any_of(termsIn(indices), isBare))
        return false;
      inner = pool.select(pool.less(n, one), pool.max(axis->extent(), one), n);
    }
    Term outer = newAxis(isExact ? collect(pool, times) : pool.ceilDiv(axis->extent(), inner));
    indices = pool.rewrite(indices, {}, [&](Term term) -> Term {
      if (term == (isExact ? quotient : whole))
        return outer;
      return !isExact ? nullptr : term == factor ? one : term == safe ? n : nullptr;
    });
    // Only one of the two bounds says anything that the other does not.
    unbounded.push_back(isExact ? axis : outer);
    replace(axis, pool.add(pool.multiply(outer, inner), newAxis(inner)));
    return true;
  }

  /// Solves `index == target` for an axis. Unless it `guesses`, the solution must be the only one.
  bool eliminate(Term index, Term target, bool guesses) {
    if (!index->type.isInteger(64))
      return false;
    Affine form = affineOf(pool, index, [&](Term axis) { return isOpen(axis); });
    Term best = nullptr, image = nullptr;
    auto lengthOf = [](Term axis) { return axis->extent()->integer().value_or(INT64_MAX); };
    for (auto [axis, step] : form.steps) {
      if (form.start->varies(axis))
        continue;
      Term others = pool.subtract(pool.subtract(index, form.start), pool.multiply(axis, step));
      // The other axes then make the remainder, as the lower digits of a number do.
      bool isDigit = llvm::none_of(form.start->free, [&](Term each) { return isOpen(each); }) &&
                     isKnownAtLaunch(step) && isInRange(pool, others, step);
      if (isDigit) {
        replace(axis, pool.floorDiv(pool.subtract(target, form.start), step));
        return true;
      }
      int64_t by = step->integer().value_or(0);
      if (by == 0 || by == INT64_MIN || (best && lengthOf(axis) <= lengthOf(best)))
        continue;
      Term gap = pool.subtract(pool.subtract(target, form.start), others);
      best = axis;
      image = pool.floorDiv(pool.multiply(gap, pool.integer(by < 0 ? -1 : 1)),
                            pool.integer(std::abs(by)));
    }
    if (!best || !guesses)
      return false;
    replace(best, image);
    return true;
  }

  Pool &pool;
  Terms place, indices;
  Terms open;            ///< The axes that are still summed.
  Terms bounded, bounds; ///< What the others have become, and the extents that they had.
  Terms unbounded;       ///< The axes whose bounds need no mask.
};

} // namespace

Preimage preimageOf(const Body &body, Inliner &inliner, tile::ScatterOp scatter,
                    ArrayRef<Term> indices) {
  Terms axes, places;
  for (Term extent : body.shapeOf(scatter.getValues()))
    axes.push_back(extent->integer() == 1 ? body.pool.integer(0) : body.pool.freshAxis(extent));
  for (Value index : scatter.getIndices())
    places.push_back(inliner.element(index, axes));
  return Solver(body.pool, axes, places).solve(indices, body.shapeOf(scatter));
}

void addAtomically(Body &body, tile::ScatterOp scatter) {
  ImplicitLocOpBuilder builder(scatter.getLoc(), scatter.getContext());
  builder.setInsertionPointAfter(scatter);
  RankedTensorType type = scatter.getType();
  Value view = body.addTemporary(builder, scatter);
  SmallVector<Value> all;
  for (int axis : llvm::seq<int>(type.getRank()))
    all.push_back(tile::IotaOp::create(builder, type.clone(builder.getI64Type()), axis));
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(type.getElementType()));
  Value zeros = tile::SplatOp::create(builder, type, zero), values = scatter.getValues();
  tile::StoreOp::create(builder, zeros, view, all, Value(), nullptr);
  tile::AtomicOp::create(builder, values.getType(), arith::AtomicRMWKind::addf, values, view,
                         scatter.getIndices(), Value(), Value(), false, false, nullptr);
  scatter.replaceAllUsesWith(
      tile::LoadOp::create(builder, type, view, all, Value(), Value(), nullptr).getResult());
}

} // namespace tilec::fusion
