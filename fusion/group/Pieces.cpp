//===- Pieces.cpp - Writes each part of a concatenation in its place ------===//
//
// A write whose formula changes along an axis is cut there. That is *index-set splitting*:
//
//   y[i] = i < N ? a[i] : b[i - N]   =>   y[i] = a[i], y[N + i] = b[i]
//
// A piece that alone reads a stored value may then join the kernel that makes that value,
// which is never stored. So the gradients of slices, such as q, k and v, need no copy.
//
// Skips: a write to a tensor that its group also reads; cuts whose order is unknown.
//
//===----------------------------------------------------------------------===//
#include "fusion/group/Grouping.h"
#include "fusion/group/Joins.h"
#include "fusion/normalise/Forms.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Rebind.h"
#include "fusion/terms/Sizes.h"

#include "llvm/ADT/SetOperations.h"

#include <map>

using namespace mlir;

namespace tilec::fusion {
namespace {

constexpr size_t mostPieces = 8;
constexpr double margin = 0.97;

/// The values of `axis` at which `test` may differ from what it was just before.
Terms edgesOf(Pool &pool, Term test, Term axis) {
  using enum arith::CmpIPredicate;
  if (!test->is<arith::CmpIOp>() || test->free != Terms{axis} || !(*test)[0]->type.isInteger(64))
    return {};
  Affine gap = affineOf(pool, pool.subtract((*test)[0], (*test)[1]));
  int64_t slope = gap.steps.size() == 1 ? gap.steps[0].second->integer().value_or(0) : 0;
  if ((slope != 1 && slope != -1) || !isKnownAtLaunch(gap.start))
    return {};
  Term root = pool.multiply(gap.start, pool.integer(-slope));
  Term next = pool.add(root, pool.integer(1));
  if (llvm::is_contained({eq, ne}, test->predicate()))
    return {root, next};
  return {llvm::is_contained({slt, sge}, test->predicate()) == (slope == 1) ? root : next};
}

/// `write` for just the values of `axis` from `low` up to `high`. It has a view of its own, so that
/// the pieces of one kernel are arguments that lie apart.
Term pieceOf(Pool &pool, Term write, Term axis, Term low, Term high) {
  Terms domain, images;
  for (Term each : write->domain()) {
    domain.push_back(pool.axis(each == axis ? pool.subtract(high, low) : each->extent(), domain));
    images.push_back(each == axis ? pool.add(low, domain.back()) : domain.back());
  }
  Terms operands = rebind(pool, write, write->domain(), images)->operands;
  operands[0] = pool.intern({Kind::Domain, {}, domain});
  View view = pool.view(write->number);
  size_t place = llvm::find(write->indices(), axis) - write->indices().begin();
  View::Axis &cut = view.axes[place];
  Term &index = operands[operands.size() - view.axes.size() + place];
  index = pool.subtract(index, low);
  cut.extent = pool.subtract(high, low);
  view.start[cut.along] = pool.add(view.start[cut.along], pool.multiply(low, cut.step));
  return pool.intern({Kind::Write, write->type, operands, pool.add(view)});
}

size_t readsIn(Term term) {
  return llvm::count_if(termsIn(term), [](Term each) { return each->kind == Kind::Read; });
}

/// Nothing, unless several pieces read memory, and each reads less than the whole.
Terms piecesAlong(Pool &pool, Term write, Term axis) {
  Terms edges{pool.integer(0), axis->extent()};
  for (Term test : termsIn(write->value()))
    for (Term edge : edgesOf(pool, test, axis))
      for (size_t place = 1; place < edges.size() && !llvm::is_contained(edges, edge); ++place)
        if (isAtMost(pool, edges[place - 1], edge) && isAtMost(pool, edge, edges[place]))
          edges.insert(edges.begin() + place, edge);
  if (edges.size() == 2 || edges.size() > mostPieces + 1)
    return {};
  Terms pieces;
  for (auto [low, high] : llvm::zip(edges, llvm::drop_begin(edges)))
    pieces.push_back(pieceOf(pool, write, axis, low, high));
  bool isSimpler = llvm::all_of(pieces, [&](Term each) { return readsIn(each) < readsIn(write); });
  return isSimpler && llvm::count_if(pieces, readsIn) > 1 ? pieces : Terms();
}

Terms piecesOf(Pool &pool, Term write) {
  if (write->kind != Kind::Write || write->isAtomic() || !write->scanned.empty() ||
      llvm::any_of(write->free, isPartOfRagged))
    return {};
  for (auto [index, axis] : llvm::zip(write->indices(), pool.view(write->number).axes))
    if (index->kind == Kind::Axis && index->extent() == axis.extent && axis.along >= 0)
      if (Terms pieces = piecesAlong(pool, write, index); !pieces.empty())
        return pieces;
  return {};
}

class Splitter {
public:
  Splitter(Body &body, std::vector<Group> &groups, Search &search)
      : body(body), pool(body.pool), groups(groups), search(search) {
    for (const auto &[value, stored] : body.materialised)
      if (!stored.store && !stored.isPinned)
        spare.insert(pool.view(stored.view).tensor);
    for (const Group &group : groups)
      footprints.emplace_back(body, group);
  }

  void split(size_t place) {
    Terms effects, pieces;
    for (Term effect : groups[place].formula.effects) {
      Terms own = piecesOf(pool, effect);
      if (!own.empty() && footprints[place].reads.contains(pool.tensorOf(effect)))
        own.clear();
      effects.append(own.empty() ? Terms{effect} : own);
      pieces.append(own);
    }
    if (pieces.empty())
      return;
    Change cut{{place, effects}}, moved = cut;
    for (size_t maker = place; maker-- > 0 && !moved[place].empty();)
      hand(moved, pieces, place, maker);
    double saved = savingOf(cut), more = moved.size() > 1 ? savingOf(moved) : 0;
    if (std::max(saved, more) > 0)
      for (const auto &[at, made] : more > saved ? moved : cut) {
        groups[at].formula = withEffects(pool, groups[at].formula, made);
        groups[at].formula.notes.insert("each part of a concatenation is written in its place");
        footprints[at] = Footprint(body, groups[at]);
      }
  }

private:
  /// New effects, by the group's place.
  using Change = std::map<size_t, Terms>;

  /// Moves those of `pieces` that read what only they need of `maker` into that group.
  void hand(Change &change, ArrayRef<Term> pieces, size_t place, size_t maker) {
    Terms writes, kept, handed, left;
    for (Term effect : groups[maker].formula.effects)
      (isOnlyFor(effect, place) ? writes : kept).push_back(effect);
    llvm::SmallDenseSet<int> made = pool.tensorsIn(writes, Kind::Write);
    for (Term effect : change[place])
      (llvm::set_intersects(made, pool.tensorsIn(effect, Kind::Read)) ? handed : left)
          .push_back(effect);
    if (handed.empty() ||
        !llvm::all_of(handed, [&](Term each) { return llvm::is_contained(pieces, each); }))
      return;
    Footprint early(body, {Formula(handed)});
    llvm::set_subtract(early.reads, made);
    auto between = ArrayRef(footprints).slice(maker, place - maker);
    if (llvm::any_of(between, [&](const Footprint &each) { return each.conflictsWith(early); }))
      return;
    if (std::optional<Formula> joined = forward(pool, Formula(handed), writes)) {
      kept.append(joined->effects);
      change[maker] = kept;
      change[place] = left;
    }
  }

  bool isOnlyFor(Term write, size_t place) const {
    return write->kind == Kind::Write && spare.contains(pool.tensorOf(write)) &&
           llvm::all_of(llvm::enumerate(footprints), [&](auto each) {
             return each.value().reads.contains(pool.tensorOf(write)) == (each.index() == place);
           });
  }

  double savingOf(const Change &change) {
    double saving = 0;
    for (const auto &[place, effects] : change) {
      Formula formula = withEffects(pool, groups[place].formula, effects);
      if (whyIllegal(pool, formula))
        return 0;
      saving += margin * search.cyclesOf(groups[place].formula) -
                (effects.empty() ? 0 : search.cyclesOf(formula));
    }
    return saving;
  }

  Body &body;
  Pool &pool;
  std::vector<Group> &groups;
  Search &search;
  std::vector<Footprint> footprints;
  DenseSet<int> spare; ///< The tensors of values that need not be stored.
};

} // namespace

void writeInPieces(Body &body, std::vector<Group> &groups, Search &search) {
  Splitter splitter(body, groups, search);
  for (size_t place : llvm::seq(groups.size()))
    splitter.split(place);
  std::erase_if(groups,
                [](const Group &group) { return !group.launch && group.formula.effects.empty(); });
}

} // namespace tilec::fusion
