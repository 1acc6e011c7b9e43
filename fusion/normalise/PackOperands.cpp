//===- PackOperands.cpp - Copies operands to where they move best ---------===//
//
// A product reads each operand many times, and quickly only in aligned vectors. So an
// operand that lies otherwise may first be copied to a temporary:
//
//   product(k, a[ids[m], k], b[k, n])  =>  a2[m, k] = a[ids[m], k];  product(k, a2[m, k], ...)
//
// Where windows overlap, as a convolution's do, it is their tensor that is copied, with
// the channels last:
//
//   x[n, c, p + r, q + s]  =>  x2[n, h, w, c] = x[n, c, h, w];  x2[n, p + r, q + s, c]
//
// Without a product, small weights are copied so that they run as the largest tensor does:
//
//   sum(r, x[p + r, c] * w[c, r])  =>  w2[r, c] = w[c, r];  sum(r, x[p + r, c] * w2[r, c])
//
// Skips: an operand that is computed, since grouping has already chosen not to store it.
//
//===----------------------------------------------------------------------===//
#include "fusion/normalise/Forms.h"
#include "fusion/schedule/Reach.h"
#include "fusion/terms/Ragged.h"
#include "support/StableSort.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Each way to choose among more operands than this is not worth a search.
constexpr size_t mostChosen = 2;
/// Weights are this many times smaller than the largest tensor.
constexpr double leastReuse = 64;
/// More taps are faster in a loop, whose one read is then copied; see `RollSums.cpp`.
constexpr size_t mostTaps = 8;

struct Packed {
  Formula copy;
  llvm::SmallDenseMap<Term, Term, 1> reads; ///< What takes the place of each operand.
};

/// Copies `value` for each value of `axes`, which give the temporary's order.
Packed copyOf(Pool &pool, Term operand, Term value, const Terms &axes, const Terms &indices) {
  Terms shape = llvm::map_to_vector<4>(
      axes, [&](Term axis) { return axis->kind == Kind::Axis ? axis->extent() : pool.integer(1); });
  int view = pool.addTemporary(operand->type, shape);
  return {Formula({pool.write(view, axes, value, axes)}), {{operand, pool.read(view, indices)}}};
}

/// All of `reads` are of one view, and have `last` in the same place.
Packed packTensor(Pool &pool, ArrayRef<Term> reads, Term last) {
  Terms whole;
  for (Term extent : pool.view(reads[0]->number).shape())
    whole.push_back(pool.axis(extent, whole));
  size_t place = llvm::find(reads[0]->indices(), last) - reads[0]->indices().begin();
  auto turned = [&](ArrayRef<Term> indices) {
    Terms list(indices);
    std::rotate(list.begin() + place, list.begin() + place + 1, list.end());
    return list;
  };
  Packed packed = copyOf(pool, reads[0], pool.read(reads[0]->number, whole), turned(whole),
                         turned(reads[0]->indices()));
  for (Term read : reads.drop_front())
    packed.reads[read] = pool.read(packed.copy.effects[0]->number, turned(read->indices()));
  return packed;
}

std::optional<Packed> pack(Pool &pool, const Nest &nest, int side, Measure &measure) {
  Term operand = (*nest.core)[side], other = (*nest.core)[3 - side], read = loadedBy(operand);
  if (!read || !read->nesting.empty() || operand->free.size() < 2 ||
      llvm::any_of(operand->free, isPartOfRagged))
    return std::nullopt;
  Reach reach(pool, read, measure);
  Terms depth = llvm::filter_to_vector<4>(nest.axes, [&](Term a) { return operand->varies(a); });
  if (depth.empty())
    return std::nullopt;
  Term deepest = *llvm::max_element(
      depth, [&](Term a, Term b) { return measure.extentOf(a) < measure.extentOf(b); });
  // Tensor cores turn only 16-bit elements, and nothing along a batch.
  Term along = reach.run.empty() ? nullptr : reach.run[0];
  bool liesWell = along && (llvm::is_contained(depth, along) ||
                            (bytesOf(operand) == 2 && !other->varies(along)));
  bool isLong = along && measure.elements(reach.run) * bytesOf(operand) >= sm::sectorBytes;
  if (operand == read && liesWell && isLong && reach.isAlignedBeside(reach.run) &&
      llvm::all_of(reach.moves, std::mem_fn(&Move::isAffine)))
    return std::nullopt;
  if (operand == read && reach.overlaps() && llvm::is_contained(read->indices(), deepest))
    return packTensor(pool, read, deepest);
  // Rows that are merely out of line need no transposing.
  Term last = liesWell && isLong && !reach.overlaps() ? along : deepest;
  Terms axes;
  for (const Move &move : llvm::reverse(reach.moves))
    axes.push_back(move.axis);
  for (Term axis : operand->free)
    if (!reach.find(axis))
      axes.push_back(axis);
  stableSort(axes, [&](Term a, Term b) {
    auto rank = [&](Term axis) { return axis == last ? 2 : llvm::is_contained(depth, axis); };
    return rank(a) < rank(b);
  });
  if (axes.size() <= sm::maxBoxAxes)
    return copyOf(pool, operand, operand, axes, axes);
  // TMA takes only so many axes, so each side becomes one, with its short ones as the low digits.
  Terms shape(2, pool.integer(1)), indices(2, pool.integer(0));
  for (bool isShort : {false, true})
    for (Term axis : operand->free)
      if (axis != last && axis->extent()->integer().has_value() == isShort) {
        bool isDeep = llvm::is_contained(depth, axis);
        shape[isDeep] = pool.multiply(shape[isDeep], axis->extent());
        indices[isDeep] = pool.add(pool.multiply(indices[isDeep], axis->extent()), axis);
      }
  shape.push_back(last->extent());
  indices.push_back(last);
  int view = pool.addTemporary(operand->type, shape);
  return Packed{Formula({pool.write(view, indices, operand, axes)}),
                {{operand, pool.read(view, indices)}}};
}

std::vector<Packed> packWeights(Pool &pool, const Formula &formula, Measure &measure) {
  std::vector<Reach> reaches;
  DenseMap<int, Terms> uses;
  for (Term term : formula.terms())
    if (term->isAccess()) {
      reaches.emplace_back(pool, term, measure);
      uses[pool.tensorOf(term)].push_back(term);
    }
  auto largest = std::ranges::max_element(reaches, {}, &Reach::footprint);
  std::vector<Packed> all;
  for (const Reach &reach : reaches) {
    ArrayRef<Term> reads = uses[pool.tensorOf(reach.access)];
    if (reach.access != reads[0] || reads.size() > mostTaps ||
        reach.span * leastReuse >= largest->footprint || largest->run.empty() ||
        llvm::is_contained(reach.run, largest->run[0]))
      continue;
    ArrayRef<Term> indices = reads[0]->indices();
    size_t place = llvm::find(indices, largest->run[0]) - indices.begin();
    auto isAlike = [&](Term read) {
      return read->kind == Kind::Read && read->number == reads[0]->number &&
             read->nesting.empty() && llvm::none_of(read->free, isPartOfRagged) &&
             read->indices()[place] == indices[place];
    };
    if (place < indices.size() && (reads.size() > 1 || reads[0]->free.size() > 1) &&
        llvm::all_of(reads, isAlike))
      all.push_back(packTensor(pool, reads, indices[place]));
  }
  return all;
}

} // namespace

std::vector<Form> packOperands(Pool &pool, const Form &form, Measure &measure) {
  bool multiplies = form.formula.hasProducts();
  auto all = multiplies ? std::vector<Packed>() : packWeights(pool, form.formula, measure);
  for (const Nest &nest : Nests(form.formula).all)
    for (int side : {1, 2})
      if (nest.core->kind == Kind::Product && takesTensorCores(nest.core) &&
          llvm::none_of(all, [&](Packed &each) { return each.reads.contains((*nest.core)[side]); }))
        if (std::optional<Packed> packed = pack(pool, nest, side, measure))
          all.push_back(std::move(*packed));
  std::vector<Form> forms;
  auto offer = [&](ArrayRef<Packed> chosen) {
    Form &packed = forms.emplace_back(form);
    DenseMap<Term, Term> reads;
    for (const Packed &each : chosen) {
      packed.before.push_back(each.copy);
      reads.insert_range(each.reads);
    }
    packed.formula.effects =
        pool.rewrite(form.formula.effects, {}, [&](Term term) { return reads.lookup(term); });
    packed.formula.notes.insert(multiplies
                                    ? "a product's operand may first be copied to aligned rows"
                                    : "weights may first be copied to another order");
  };
  if (!all.empty())
    offer(all);
  if (all.size() == mostChosen)
    llvm::for_each(all, offer);
  return forms;
}

} // namespace tilec::fusion
