//===- SumCrosswise.cpp - Shares a product between sums along both its axes ===//
//
// Sums along the rows and along the columns of one product would each compute it. A program that
// owns a block of columns can also add that block's share to the sum of each row:
//
//   a[l] = sum(s, t[s, l] x[s])        a[l] = sum(s, t[s, l] x[s])
//   b[s] = sum(l, t[s, l] y[l])   =>   sums[s] += sum(l in a block, t[s, l] y[l]);  b[s] = sums[s]
//
// That takes the gradient of attention from seven products to five.
//
// Requires: a func that may add floats atomically.
// Numerics: the blocks are added in an order that varies between runs.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"
#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Rebind.h"

#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// The rows of two warpgroups.
constexpr int64_t blockSize = 128;

size_t countProducts(ArrayRef<Term> roots) {
  return llvm::count_if(termsIn(roots), [](Term term) { return term->kind == Kind::Product; });
}

/// The only reduction in `write` that is in no other, if it is a product of another's results.
Term outerProductOf(Term write) {
  auto sums = llvm::filter_to_vector(termsIn(write, [](Term term) { return !term->binds(); }),
                                     std::mem_fn(&Node::binds));
  bool isOne = sums.size() == 1 && sums[0]->kind == Kind::Product && sums[0]->products > 1 &&
               sums[0]->type.isF32() && sums[0]->passes(sums[0]->axis()) == 1;
  return isOne && std::ranges::is_permutation(sums[0]->free, write->domain()) ? sums[0] : nullptr;
}

/// `H // (H // G)` is `G` in any call that makes sense. The launch checks that.
bool mayBeAsLong(Term a, Term b) {
  return a->extent() == b->extent() ||
         llvm::any_of(termsIn({a->extent(), b->extent()}),
                      [](Term term) { return term->is<arith::FloorDivSIOp>(); });
}

/// Names for the axes of one term, under which it reads what some others do. Any names that differ
/// and have the same extents would be right; these are the likeliest to share work.
class Renaming {
public:
  Renaming(Pool &pool, Term term, ArrayRef<Term> others) {
    auto readsOf = [](ArrayRef<Term> roots) {
      return llvm::filter_to_vector(termsIn(roots),
                                    [](Term each) { return each->kind == Kind::Read; });
    };
    for (auto theirs = readsOf(others); Term own : readsOf(term))
      for (Term other : theirs)
        if (Renaming longer = *this;
            own->number == other->number && longer.matches(pool, own, other)) {
          *this = std::move(longer);
          break;
        }
  }

  Term of(Term axis) const { return names.lookup(axis); }

private:
  bool matches(Pool &pool, Term own, Term other) {
    return llvm::equal(own->indices(), other->indices(), [&](Term a, Term b) {
      Affine first = affineOf(pool, a), second = affineOf(pool, b);
      return first.start == second.start && first.steps.size() == second.steps.size() &&
             llvm::all_of(first.steps, [&](auto step) {
               auto *same =
                   std::ranges::find(second.steps, step.second, &std::pair<Term, Term>::second);
               return same != second.steps.end() && mayBeAsLong(step.first, same->first) &&
                      add(step.first, same->first);
             });
    });
  }

  bool add(Term axis, Term name) {
    auto [place, isNew] = names.try_emplace(axis, name);
    return place->second == name && llvm::count(llvm::make_second_range(names), name) == 1;
  }

  llvm::SmallDenseMap<Term, Term, 8> names;
};

/// The place of each element of `write` among the sums, and their shape. The rounds of a loop share
/// one axis there, as their slices do.
std::optional<std::pair<Terms, Terms>> sumsFor(Pool &pool, Term write) {
  Terms own = write->domain(), indices, shape;
  for (Term axis : own)
    if (isPartOfRagged(axis)) {
      if (!isRagged(axis) || !indices.emplace_back(slicePlaceOf(pool, write, axis)))
        return std::nullopt;
      shape.push_back((*axis->extent())[0]);
    } else if (!isRound(axis) || llvm::none_of(own, isRagged)) {
      indices.push_back(axis);
      shape.push_back(axis->extent());
    }
  return std::pair(indices, shape);
}

/// Has the products that take `scores` under either of `lengths` take them under both.
Terms withBothLengths(Pool &pool, ArrayRef<Term> roots, Term scores, Term lengths) {
  return pool.rewrite(roots, [&](Term old, Term term) {
    if (!old->is<arith::SelectOp>() || !old->products || (*old)[2] != pool.zero(old->type) ||
        !llvm::is_contained(lengths->operands, (*old)[0]))
      return term;
    Term mask = (*old)[1] == scores ? lengths : (*old)[0], value = (*term)[1];
    // Narrow floats share their registers, so they are masked before they are packed.
    Term wide = value->is<arith::TruncFOp>() ? (*value)[0] : value, zero = pool.zero(wide->type);
    Term masked = wide->is<arith::SelectOp>() && (*wide)[2] == zero
                      ? pool.select(pool.both((*wide)[0], mask), (*wide)[1], zero)
                      : pool.select(mask, wide, zero);
    return wide == value ? masked : pool.rebuild(value, masked);
  });
}

/// `crossing` is the effect whose sum the programs of the others are to share.
std::optional<Form> cross(Pool &pool, const Form &form, Term crossing) {
  Term product = outerProductOf(crossing);
  auto layout = product ? sumsFor(pool, crossing) : std::nullopt;
  if (!layout)
    return std::nullopt;
  Terms effects = form.formula.effects, own = crossing->domain(), axes = own, names;
  llvm::erase(effects, crossing);
  axes.push_back(product->axis());
  Renaming renaming(pool, product, effects);
  Term condition = form.condition;
  for (Term axis : axes) {
    Term name = names.emplace_back(renaming.of(axis));
    if (!name)
      return std::nullopt;
    condition = pool.both(condition,
                          pool.compare(arith::CmpIPredicate::eq, axis->extent(), name->extent()));
  }
  Term shared = names.back();
  if (llvm::any_of(effects, [&](Term e) { return !e->varies(shared) || e->passes(shared); }))
    return std::nullopt;
  auto factors = llvm::map_to_vector<4>(
      product->factors(), [&](Term factor) { return rebind(pool, factor, axes, names); });
  // What the factors are made from must be there already.
  if (countProducts(llvm::to_vector(llvm::concat<Term>(effects, factors))) >=
      countProducts(effects) + countProducts(factors))
    return std::nullopt;

  Terms taken = takenAxes(form.formula);
  Term size = pool.integer(blockSize), inner = taken.emplace_back(pool.axis(size, taken));
  Term blocks = pool.ceilDiv(shared->extent(), size);
  Term length = isRagged(shared) ? lengthIn(effects, shared) : nullptr;
  if (length)
    blocks = raggedExtent(pool, pool.ceilDiv((*shared->extent())[0], size),
                          sharersOf(shared->extent()), -1, "blocks", /*isApart=*/false);
  Term block = pool.axis(blocks, taken);
  Term hasWork = length ? pool.less(block, pool.ceilDiv(length, size)) : pool.boolean(true);
  Term place = pool.add(pool.multiply(block, size), inner);
  Term isInside = pool.less(place, shared->extent());
  // The others have no use for what lies beyond the axis, so they share the factors' padding.
  auto renamed = [&](Term term) { return rebind(pool, term, axes, names); };
  Terms all = llvm::to_vector<4>(llvm::concat<Term>(effects, factors));
  if (isRagged(shared) || llvm::any_of(own, isRagged)) {
    // A share then adds only zeros past its length, and needs no mask.
    Term masked = factors[factors[0]->products == 0], mask = renamed(crossing->mask());
    if (!length || !isLengthTest(mask) || !masked->is<arith::SelectOp>() ||
        (*masked)[0] != pool.less(shared, length))
      return std::nullopt;
    all = withBothLengths(pool, all, (*masked)[1], pool.both((*masked)[0], mask));
  } else {
    all = pool.rewrite(all, [&](Term old, Term term) {
      return llvm::is_contained(factors, old)
                 ? padded(pool, term, shared, arith::AtomicRMWKind::addf)
                 : term;
    });
  }
  all = pool.rewrite(all, {}, [&](Term term) {
    return !term->varies(shared)        ? term
           : term == shared             ? place
           : term->kind == Kind::Inside ? isInside
                                        : nullptr;
  });
  Term share = pool.intern(
      {Kind::Product, product->type, {inner, all.end()[-2], all.back()}, 0, product->attribute});
  all.pop_back_n(2);
  for (Term &write : all) {
    Terms operands = write->operands;
    operands[1] = pool.both(operands[1], length ? hasWork : isInside);
    write = pool.rebuild(write, operands);
  }

  auto &[indices, shape] = *layout;
  int sums = pool.addTemporary(product->type, shape);
  Terms places = llvm::map_to_vector<4>(indices, renamed), whole;
  names.back() = block;
  Terms operands = pool.write(sums, places, share, names)->operands;
  operands[1] = hasWork;
  all.push_back(
      pool.intern({Kind::Write, share->type, operands, sums, pool.builder.getUnitAttr()}));
  Term last = pool.rewrite(crossing, {}, [&](Term term) {
    return term == product ? pool.read(sums, indices) : nullptr;
  })[0];
  for (Term extent : shape)
    whole.push_back(pool.axis(extent, whole));
  Form crossed{Formula(all),
               condition,
               {Formula({pool.write(sums, whole, pool.zero(product->type), whole)})},
               {Formula({last})}};
  crossed.formula.notes = form.formula.notes;
  crossed.formula.notes.insert(
      "programs may share a product between two sums, and add to one of them atomically");
  return crossed;
}

} // namespace

std::vector<Form> sumCrosswise(Pool &pool, const Form &form) {
  const Terms &effects = form.formula.effects;
  auto isPlain = [](Term effect) {
    return effect->kind == Kind::Write && !effect->op && effect->scanned.empty();
  };
  if (!pool.isUnordered || effects.size() < 2 || !llvm::all_of(effects, isPlain) ||
      llvm::set_intersects(pool.tensorsIn(effects, Kind::Read),
                           pool.tensorsIn(effects, Kind::Write)))
    return {};
  std::vector<Form> forms;
  size_t fewest = SIZE_MAX;
  for (Term effect : effects)
    if (std::optional<Form> crossed = cross(pool, form, effect)) {
      size_t count = countProducts(crossed->formula.effects);
      if (count < fewest)
        forms.clear();
      if (fewest = std::min(fewest, count); count == fewest)
        forms.push_back(std::move(*crossed));
    }
  return forms;
}

} // namespace tilec::fusion
