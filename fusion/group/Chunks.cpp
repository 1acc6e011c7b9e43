//===- Chunks.cpp - Stores a large product a chunk at a time --------------===//
//
// A value that other products read need not exist whole. Along one of its axes, each
// reader either writes a part of its own result, or adds to a sum:
//
//   t[m, v] = x[m] @ w[v]           for each chunk of v:  t[m, v] = x[m] @ w[v]
//   a[m] = sum(v, t[m, v] w[v])  =>                       a[m] += sum(v, t[m, v] w[v])
//   b[v] = sum(m, t[m, v] x[m])                           b[v] = sum(m, t[m, v] x[m])
//
// Values that are large only together, and meet in one reader, take turns first: a sum
// of the earlier one is stored before the later one is made.
//
// Skips:    a reader that overwrites what another chunk reads; chunks that would be much slower.
// Numerics: the sum is in another order.
//
//===----------------------------------------------------------------------===//
#include "fusion/group/Grouping.h"
#include "fusion/group/Joins.h"
#include "fusion/normalise/Forms.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Rebind.h"

#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

constexpr double chunkBytes = 2.2e8, mostSlowing = 1.08;
/// A chunk is whole tiles of any product.
constexpr int64_t mostChunks = 32, granule = 256;

constexpr const char *carriedPurpose = "a sum is carried from one chunk to the next";

/// One write of a group, and how it meets the axis that is cut.
struct Part {
  const Group *group;
  Term effect, axis;
  Term sum = nullptr; ///< Its sum along that axis, if the write does not run along it.
  int carried = -1;   ///< A view of that sum so far.
};

class Chunker {
public:
  Chunker(Pool &pool, int view, size_t place, int64_t count)
      : pool(pool), view(view), place(place), count(count),
        length(pool.view(view).axes[place].extent),
        width(pool.multiply(pool.ceilDiv(length, pool.integer(count * granule)),
                            pool.integer(granule))) {}

  /// Nothing, unless every write of `groups` can be cut.
  std::vector<Group> run(ArrayRef<const Group *> groups) {
    for (const Group *group : groups)
      for (Term effect : group->formula.effects)
        if (!addPart(group, effect))
          return {};
    Terms shape = pool.view(view).shape();
    shape[place] = width;
    chunk = pool.addTemporary(pool.view(view).element, shape);
    std::vector<Group> all;
    for (int64_t number : llvm::seq(count))
      for (const Group *group : groups) {
        Terms effects;
        for (const Part &part : parts)
          if (part.group == group)
            effects.push_back(cut(part, number));
        all.push_back({withEffects(pool, Formula(), effects), {}, group->ops});
      }
    return all;
  }

  std::vector<Part> parts;
  int chunk = -1; ///< A view of the tensor that each chunk is stored in.

private:
  bool isStored(Term term) const {
    return term->isAccess() && pool.tensorOf(term) == pool.view(view).tensor;
  }

  bool addPart(const Group *group, Term effect) {
    std::vector<Term> terms = termsIn(effect);
    auto isStored = std::bind_front(&Chunker::isStored, this);
    // A write beside the value's own, such as its sums, goes by the same axis.
    auto accesses = llvm::filter_to_vector(
        llvm::any_of(terms, isStored) ? terms : group->formula.terms(), isStored);
    if (effect->kind != Kind::Write || effect->op || !effect->scanned.empty() ||
        accesses.size() != 1 || accesses[0]->number != view)
      return false;
    Term axis = accesses[0]->indices()[place];
    if (axis->kind != Kind::Axis || axis->extent() != length)
      return false;
    Part part{group, effect, axis};
    auto sums = llvm::filter_to_vector(
        terms, [&](Term term) { return term->binds() && term->axis() == axis; });
    if (effect->varies(axis)
            ? !sums.empty()
            : sums.size() != 1 || sums[0]->kind != Kind::Product ||
                  !std::ranges::is_permutation(sums[0]->free, effect->domain()) ||
                  llvm::any_of(sums[0]->free, [&](Term each) { return effect->passes(each); }))
      return false;
    if (!sums.empty()) {
      part.sum = sums[0];
      part.carried = pool.addTemporary(
          part.sum->type, llvm::map_to_vector(effect->domain(), std::mem_fn(&Node::extent)));
    }
    parts.push_back(part);
    return true;
  }

  Term cut(const Part &part, int64_t number) {
    Term start = pool.multiply(width, pool.integer(number));
    Term extent = pool.min(width, pool.subtract(length, start));
    // With the same axes, layers that are alike share their search and their kernels.
    Term axis = extent->integer() == 1 ? pool.freshAxis(extent)
                                       : pool.axis(extent, takenAxes(part.group->formula));
    View filled = pool.view(chunk);
    filled.axes[place].extent = axis->extent();
    Term moved = pool.rewrite(
        part.sum ? part.sum : part.effect,
        [&](Term old, Term term) {
          Terms operands = term->operands;
          if (old == part.sum)
            operands[0] = axis;
          else if (old->kind == Kind::Domain && old->varies(part.axis))
            operands[llvm::find(old->operands, part.axis) - old->operands.begin()] = axis;
          else if (isStored(old))
            operands[operands.size() - filled.axes.size() + place] = axis;
          else
            return term;
          return pool.intern({term->kind, term->type, operands,
                              isStored(old) ? pool.add(filled) : term->number, term->attribute});
        },
        [&](Term term) { return term == part.axis ? pool.add(start, axis) : nullptr; })[0];
    if (!part.sum)
      return moved;
    Terms axes = part.effect->domain();
    if (number > 0)
      moved = pool.map<arith::AddFOp>({moved, pool.read(part.carried, axes)});
    if (number + 1 < count)
      return pool.write(part.carried, axes, moved, axes);
    return pool.rewrite(part.effect, {},
                        [&](Term term) { return term == part.sum ? moved : nullptr; })[0];
  }

  Pool &pool;
  int view;
  size_t place;
  int64_t count;
  Term length, width;
};

/// The writer of `tensor` and its readers, if those are products, and all can run where the last
/// does, in turns.
SmallVector<const Group *> usersOf(ArrayRef<Group> groups, ArrayRef<Footprint> all, int tensor) {
  SmallVector<const Group *> users;
  SmallVector<Footprint> footprints;
  bool isBlocked = false;
  for (auto [group, own] : llvm::zip_equal(groups, all)) {
    Footprint footprint = own;
    bool uses = footprint.reads.erase(tensor);
    uses |= footprint.writes.erase(tensor);
    isBlocked |= llvm::any_of(footprints,
                              [&](const Footprint &each) { return each.conflictsWith(footprint); });
    if (!uses)
      continue;
    if (isBlocked || group.launch || (!users.empty() && !group.formula.hasProducts()))
      return {};
    users.push_back(&group);
    footprints.push_back(std::move(footprint));
  }
  return users;
}

/// Has the group at `place` read one of its two sums from a new group, which comes before the other
/// sum's operands are made; or gives false.
bool separateSums(Body &body, std::vector<Group> &groups, std::vector<Footprint> &footprints,
                  size_t place, const DenseMap<int, double> &sizes) {
  Pool &pool = body.pool;
  Term effect = groups[place].formula.effects[0];
  auto sums = llvm::filter_to_vector(termsIn(effect), std::mem_fn(&Node::binds));
  if (effect->kind != Kind::Write || sums.size() != 2)
    return false;
  for (auto [early, late] : {std::pair(sums[0], sums[1]), {sums[1], sums[0]}}) {
    auto operands = pool.tensorsIn(early, Kind::Read), others = pool.tensorsIn(late, Kind::Read);
    auto isOperand = [&](int tensor) {
      return sizes.contains(tensor) && operands.contains(tensor);
    };
    size_t at = place;
    bool gains = false;
    for (; at > 0 && !llvm::set_intersects(footprints[at - 1].writes, operands) &&
           llvm::none_of(footprints[at - 1].reads, isOperand);
         --at)
      gains |= llvm::set_intersects(footprints[at - 1].writes, others);
    Terms axes = effect->domain();
    if (!gains || !std::ranges::is_permutation(early->free, axes) ||
        llvm::any_of(axes, isPartOfRagged))
      continue;
    int sum = pool.addTemporary(early->type, llvm::map_to_vector(axes, std::mem_fn(&Node::extent)));
    body.purposes[pool.view(sum).tensor] = carriedPurpose;
    Group &rest = groups[place];
    Group first{Formula({rebind(pool, pool.write(sum, axes, early, axes), {}, {})}), {}, rest.ops};
    rest.formula = withEffects(pool, rest.formula, pool.rewrite(effect, {}, [&](Term term) {
      return term == early ? pool.read(sum, axes) : nullptr;
    }));
    footprints[place] = Footprint(body, rest);
    footprints.emplace(footprints.begin() + ptrdiff_t(at), body, first);
    groups.insert(groups.begin() + ptrdiff_t(at), std::move(first));
    return true;
  }
  return false;
}

} // namespace

double bytesOf(const Pool &pool, Measure &measure, int tensor) {
  return measure.stridesOf(tensor).back() * manifest::bytesOf(pool.typeOfTensor(tensor));
}

void storeInChunks(Body &body, std::vector<Group> &groups, Search &search) {
  Pool &pool = body.pool;
  auto cyclesOf = [&](const Group &group) { return search.cyclesOf(group.formula); };
  std::vector<Footprint> footprints;
  footprints.reserve(groups.size());
  for (const Group &group : groups)
    footprints.emplace_back(body, group);
  DenseMap<int, double> sizes;
  for (auto &[value, stored] : body.materialised)
    if (const View &view = pool.view(stored.view); !stored.store)
      sizes[view.tensor] = bytesOf(pool, search.measure, view.tensor);
  DenseSet<int> crowded;
  for (size_t place = 0; place < groups.size(); ++place) {
    auto reads = llvm::to_vector(footprints[place].reads);
    if (groups[place].formula.effects.size() == 1 && groups[place].formula.hasProducts() &&
        llvm::sum_of(llvm::map_range(reads, [&](int each) { return sizes.lookup(each); })) >=
            leastChunkedBytes &&
        separateSums(body, groups, footprints, place, sizes))
      crowded.insert_range(reads);
  }
  for (auto &[value, stored] : body.materialised) {
    const View view = pool.view(stored.view);
    double bytes = sizes.lookup(view.tensor);
    SmallVector<const Group *> users;
    if (bytes >= leastChunkedBytes || (bytes > chunkBytes && crowded.contains(view.tensor)))
      users = usersOf(groups, footprints, view.tensor);
    if (users.size() < 2 || !(users[0]->formula.hasProducts() || crowded.contains(view.tensor)) ||
        llvm::any_of(users, [&](const Group *each) {
          Footprint own(body, *each);
          return llvm::set_intersects(own.reads, own.writes);
        }))
      continue;
    int64_t count = std::min(int64_t(std::ceil(bytes / chunkBytes)), mostChunks);
    double least = mostSlowing *
                   llvm::sum_of(llvm::map_range(users, [&](auto each) { return cyclesOf(*each); }));
    double leastCarried = HUGE_VAL;
    std::vector<Group> best;
    for (int declared = stored.view; size_t place : llvm::seq(view.axes.size())) {
      if (search.measure.valueOf(view.axes[place].extent) < count * granule)
        continue;
      Chunker chunker(pool, declared, place, count);
      std::vector<Group> made = chunker.run(users);
      double carried = 0;
      for (const Part &part : chunker.parts)
        carried +=
            part.sum ? search.measure.elements(part.sum->free) * double(bytesOf(part.sum)) : 0;
      if (made.empty() || carried >= std::min(leastCarried, bytes / 2) ||
          llvm::sum_of(llvm::map_range(made, cyclesOf)) > least)
        continue;
      leastCarried = carried;
      best = std::move(made);
      stored.view = chunker.chunk;
      for (const Part &part : chunker.parts)
        if (part.sum)
          body.purposes[pool.view(part.carried).tensor] = carriedPurpose;
    }
    if (best.empty())
      continue;
    auto made = llvm::map_to_vector(best, [&](const Group &each) { return Footprint(body, each); });
    auto places =
        llvm::map_to_vector(users, [&](const Group *each) { return each - groups.data(); });
    groups.insert(groups.begin() + places.back() + 1, best.begin(), best.end());
    footprints.insert(footprints.begin() + places.back() + 1, made.begin(), made.end());
    for (ptrdiff_t place : llvm::reverse(places)) {
      groups.erase(groups.begin() + place);
      footprints.erase(footprints.begin() + place);
    }
  }
}

} // namespace tilec::fusion
