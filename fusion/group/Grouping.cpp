//===- Grouping.cpp - Joins groups where that saves time ------------------===//
//
// It starts with everything stored, and takes the move that saves most until none
// saves anything. A move *inlines* a stored value, so that each of its readers computes
// it again; or *merges* groups into one kernel; or *funnels* a value, with all that is
// made from it, into the one group where they meet again. Inlining goes first, since a
// group that has grown is harder to take into its readers.
//
//===----------------------------------------------------------------------===//
#include "fusion/group/Grouping.h"

#include "fusion/group/Joins.h"
#include "fusion/terms/Ragged.h"

#include "llvm/ADT/SetOperations.h"

#include <map>
#include <queue>

using namespace mlir;

namespace tilec::fusion {
namespace {

/// A group looks this far each way for others to merge with, and tries this many of them.
constexpr int farthest = 48, mostPartners = 6;
constexpr double leastSaving = 20, mostSlowingToFit = 8, mostSlowingToCompile = 1e6;
constexpr int mostRepeatedReads = 4;
constexpr size_t mostFunnelled = 8;
/// The elements of a value that no cache holds.
constexpr double fewestLarge = 0x1p24;

class Grouper {
public:
  Grouper(Body &body, std::vector<Group> groups, Search &search)
      : body(body), pool(body.pool), search(search) {
    for (const auto &[value, stored] : body.materialised) {
      values[pool.view(stored.view).tensor] = !stored.store && !stored.isPinned;
      if (stored.isPinned)
        pinned.insert(pool.view(stored.view).tensor);
    }
    for (Group &each : groups)
      order.push_back(add(std::move(each)));
    renumber();
  }

  std::vector<Group> run(DenseMap<Value, std::string> *reasons) {
    for (Phase next : {Phase::Inlining, Phase::Fitting, Phase::Merging}) {
      phase = next;
      if (phase == Phase::Fitting && llvm::none_of(order, [&](int id) {
            return !nodes[id].group.launch && search.isOversized(storesOf(nodes[id].group));
          }))
        continue;
      offerAround(order);
      while (!queue.empty()) {
        Move move = queue.top();
        queue.pop();
        if (llvm::any_of(move.gone, [&](int id) { return nodes[id].position < 0; }) ||
            !isStillLegal(move))
          continue;
        if (move.made.empty())
          move = inlining(move.inlined);
        if (move.saving > leastSaving)
          apply(move);
      }
    }
    phase = Phase::Explaining;
    if (reasons)
      for (const auto &[value, stored] : body.materialised)
        if (int tensor = pool.view(stored.view).tensor;
            writers.contains(tensor) && !readers[tensor].empty())
          (*reasons)[value] = inlining(tensor).obstacle;
    std::vector<Group> groups;
    groups.reserve(order.size());
    for (int id : order)
      groups.push_back(std::move(nodes[id].group));
    return groups;
  }

private:
  /// Fitting is only for temporaries that are too large to keep.
  enum class Phase { Inlining, Fitting, Merging, Explaining };
  struct Node {
    Group group;
    Footprint footprint;
    int position = -1; ///< In `order`, while it is there.
  };
  /// Each of `gone` gives way to the group at the same place in `made`, unless that is empty.
  /// A move that is like an earlier one has no `made` until it is taken.
  struct Move {
    SmallVector<int, 2> gone;
    std::vector<Group> made;
    enum { Merge, Inline, Funnel } kind = Merge;
    int inlined = -1; ///< The tensor.
    double saving = 0;
    std::string obstacle = {};

    bool operator<(const Move &other) const {
      return std::tie(saving, other.gone) < std::tie(other.saving, gone);
    }
  };

  int add(Group group) {
    Footprint footprint(body, group);
    int id = nodes.size();
    for (int tensor : footprint.reads)
      readers[tensor].insert(id);
    for (int tensor : footprint.writes)
      writers[tensor] = id;
    nodes.push_back({std::move(group), std::move(footprint)});
    return id;
  }

  void renumber() {
    for (auto [position, id] : llvm::enumerate(order))
      nodes[id].position = position;
  }

  ArrayRef<int> between(int first, int last) const {
    return ArrayRef(order).slice(nodes[first].position + 1,
                                 nodes[last].position - nodes[first].position - 1);
  }

  Term writeOf(const Group &group, int tensor) const {
    const Term *found = llvm::find_if(group.formula.effects, [&](Term effect) {
      return effect->kind == Kind::Write && pool.tensorOf(effect) == tensor;
    });
    return found == group.formula.effects.end() ? nullptr : *found;
  }

  /// The writes of values that need not be stored.
  Terms storesOf(const Group &group) const {
    return llvm::filter_to_vector<4>(group.formula.effects, [&](Term effect) {
      return effect->kind == Kind::Write && values.lookup(pool.tensorOf(effect));
    });
  }

  /// Whether a later group would still find what `write` reads.
  bool keepsItsInputs(int writer, Term write, int reader) const {
    llvm::SmallDenseSet<int> inputs = pool.tensorsIn(write, Kind::Read);
    auto overwrites = [&](int id) {
      return llvm::set_intersects(inputs, nodes[id].footprint.writes);
    };
    return !overwrites(writer) && llvm::none_of(between(writer, reader), overwrites);
  }

  /// The move does without the temporaries of `freed`.
  void price(Move &move, ArrayRef<Term> freed = {}) {
    double before = 0, after = 0;
    SmallVector<const Formula *> changed;
    for (auto [id, made] : llvm::zip_equal(move.gone, move.made)) {
      if (made.formula.effects == nodes[id].group.formula.effects)
        continue;
      if (const char *obstacle = whyIllegal(pool, made.formula)) {
        move.obstacle = obstacle;
        return;
      }
      before += search.cyclesOf(nodes[id].group.formula);
      changed.append(!made.formula.effects.empty(), &made.formula);
    }
    double budget = before + search.rentOf(freed, move.made.back().formula, before);
    // A ragged value that is left stored is an error, so no estimate may decide that.
    if (phase == Phase::Fitting && search.isOversized(freed))
      budget += (holdsRagged(pool, freed) ? mostSlowingToCompile : mostSlowingToFit) * before;
    for (const Formula *formula : changed)
      if (after < budget || phase == Phase::Explaining)
        after += search.cyclesOf(*formula, phase == Phase::Explaining ? HUGE_VAL : budget);
    if (after == HUGE_VAL) {
      move.obstacle = "a scan's results are needed in another order";
      return;
    }
    move.saving = budget - after;
    move.obstacle =
        after < 1.1 * before
            ? std::string("fusing it would be no faster")
            : llvm::formatv("fusing it would take {0:F1} times as long", after / before).str();
  }

  Move inlining(int tensor) {
    int writer = writers.at(tensor);
    Move move{{writer}, {nodes[writer].group}, Move::Inline, tensor};
    if (pinned.contains(tensor)) {
      move.obstacle = "a second sum might differ in the bits that are compared";
      return move;
    }
    Term write = writeOf(move.made[0], tensor);
    if (values.at(tensor)) {
      llvm::erase(move.made[0].formula.effects, write);
      move.made[0].formula = Formula(move.made[0].formula.effects);
    }
    for (int reader : readers[tensor]) {
      Group made = nodes[reader].group;
      std::optional<Formula> formula =
          made.launch ? std::nullopt : forward(pool, made.formula, write);
      if (!formula || !keepsItsInputs(writer, write, reader)) {
        move.obstacle = made.launch ? "a kernel reads it"
                        : formula   ? "its tensor is overwritten before it is used"
                        : write->value()->op && write->scanned.empty()
                            ? "an atomic happens only once"
                            : "a scan's results are needed in another order";
        return move;
      }
      made.formula = std::move(*formula);
      made.ops.insert_range(nodes[writer].group.ops);
      move.gone.push_back(reader);
      move.made.push_back(std::move(made));
    }
    auto isFullRead = [&](Term term) {
      return term->kind == Kind::Read && std::ranges::is_permutation(term->free, write->free);
    };
    // Else each link of a chain that is also used elsewhere would start again from the first.
    if (readers[tensor].size() > 1 &&
        llvm::count_if(termsIn(write), isFullRead) > mostRepeatedReads)
      move.obstacle = "several steps need it, and its formula is long";
    else
      price(move, ArrayRef(write).take_front(values.at(tensor)));
    return move;
  }

  /// Whether the last of `ids` would find what all the others read.
  bool keepInputs(ArrayRef<int> ids) const {
    return llvm::all_of(ids.drop_back(), [&](int id) {
      return llvm::all_of(nodes[id].group.formula.effects,
                          [&](Term write) { return keepsItsInputs(id, write, ids.back()); });
    });
  }

  /// The groups from the writer of `tensor` to each one that all its uses so far end in.
  SmallVector<SmallVector<int, 2>> funnelsFrom(int tensor) {
    SmallVector<SmallVector<int, 2>> funnels;
    SmallVector<int, 2> ids;
    for (std::map<int, int> ahead{{0, writers.at(tensor)}};
         !ahead.empty() && ids.size() < mostFunnelled;) {
      const Group &group = nodes[ids.emplace_back(ahead.begin()->second)].group;
      ahead.erase(ahead.begin());
      if (group.launch)
        break;
      if (ahead.empty() && ids.size() > 1)
        funnels.push_back(ids);
      for (Term effect : group.formula.effects) {
        if (effect->kind != Kind::Write || !values.lookup(pool.tensorOf(effect)))
          return funnels;
        for (int reader : readers[pool.tensorOf(effect)])
          ahead.emplace(nodes[reader].position, reader);
      }
    }
    return funnels;
  }

  Move funnelling(ArrayRef<int> ids, bool onlyForScores) {
    Move move{SmallVector<int, 2>(ids), {}, Move::Funnel};
    if (!keepInputs(ids))
      return move;
    move.made.resize(move.gone.size());
    Group &made = move.made.back() = nodes[move.gone.back()].group;
    Terms writes, kept;
    for (int id : llvm::drop_begin(llvm::reverse(move.gone))) {
      Terms own = storesOf(nodes[id].group);
      std::optional<Formula> formula = forward(pool, made.formula, own);
      if (!formula)
        return move;
      made.formula = std::move(*formula);
      made.ops.insert_range(nodes[id].group.ops);
      writes.append(own);
      llvm::copy_if(nodes[id].group.formula.effects, std::back_inserter(kept),
                    [&](Term effect) { return !llvm::is_contained(own, effect); });
    }
    if (!kept.empty())
      made.formula = Formula(llvm::to_vector<4>(llvm::concat<Term>(made.formula.effects, kept)));
    if (!onlyForScores || made.formula.hasScores())
      price(move, writes);
    return move;
  }

  /// The groups among `ids` that have to wait for one of them; or nothing, if one of them waits for
  /// such a group.
  std::optional<SmallVector<int>> followersOf(ArrayRef<int> ids) const {
    SmallVector<int> followers;
    auto waits = [&](int id, ArrayRef<int> earlier) {
      return llvm::any_of(earlier, [&](int each) {
        return nodes[id].footprint.conflictsWith(nodes[each].footprint);
      });
    };
    for (size_t next = 1; next < ids.size(); ++next) {
      if (nodes[ids[next - 1]].position > nodes[ids[next]].position)
        return std::nullopt;
      for (int id : between(ids[next - 1], ids[next]))
        if (waits(id, ids.take_front(next)) || waits(id, followers))
          followers.push_back(id);
      if (waits(ids[next], followers))
        return std::nullopt;
    }
    return followers;
  }

  bool isReadOutside(int tensor, ArrayRef<int> ids) {
    return llvm::any_of(readers[tensor], [&](int id) { return !llvm::is_contained(ids, id); });
  }

  /// Whether a merge of products needs large values at once, which could otherwise take turns.
  bool crowds(const Move &move) {
    auto bytesReadBy = [&](const Group &group) {
      double bytes = 0;
      for (int tensor : pool.tensorsIn(group.formula.effects, Kind::Read))
        bytes += values.lookup(tensor) ? bytesOf(pool, search.measure, tensor) : 0;
      return bytes;
    };
    double all = move.made.back().formula.hasProducts() ? bytesReadBy(move.made.back()) : 0;
    return all >= leastChunkedBytes && llvm::all_of(move.gone, [&](int id) {
             return bytesReadBy(nodes[id].group) < 0.9 * all;
           });
  }

  Move merging(ArrayRef<int> ids) {
    Move move{SmallVector<int, 2>(ids), std::vector<Group>(ids.size())};
    if (!followersOf(ids))
      return move;
    Group &made = move.made.back();
    Terms effects;
    for (int id : ids) {
      const Node &node = nodes[id];
      Terms forwarded;
      for (Term effect : effects) {
        int tensor = effect->kind == Kind::Write ? pool.tensorOf(effect) : -1;
        bool isRead = tensor >= 0 && node.footprint.reads.contains(tensor);
        // Unlike a packed value, a tensor may be read between the rounds' slices.
        if (isRead && (pinned.contains(tensor) ||
                       (!values.contains(tensor) && llvm::any_of(effect->free, isApart))))
          return move;
        forwarded.append(isRead, effect);
      }
      std::optional<Formula> later =
          id == ids[0] ? node.group.formula : forward(pool, node.group.formula, forwarded);
      if (!later || llvm::any_of(ids, [&](int other) {
            return other != id &&
                   llvm::set_intersects(nodes[other].footprint.writes, node.footprint.writes);
          }))
        return move;
      effects.append(later->effects);
      made.ops.insert_range(node.group.ops);
    }
    llvm::erase_if(effects, [&](Term effect) {
      int tensor = effect->kind == Kind::Write ? pool.tensorOf(effect) : -1;
      return tensor >= 0 && values.lookup(tensor) && writers.at(tensor) != ids.back() &&
             !isReadOutside(tensor, ids);
    });
    made.formula = Formula(effects);
    if (!crowds(move))
      price(move);
    return move;
  }

  void offer(Move move) {
    if (move.saving > leastSaving)
      queue.push(std::move(move));
  }

  /// Layers that are alike save the same, and most offers are never taken.
  void offerInlining(int tensor) {
    Move move{{writers.at(tensor)}, {}, Move::Inline, tensor};
    llvm::append_range(move.gone, readers[tensor]);
    if (!isStillLegal(move))
      return;
    size_t key = llvm::hash_combine(phase, values.at(tensor), pinned.contains(tensor));
    Terms effects{writeOf(nodes[move.gone[0]].group, tensor)};
    for (int id : move.gone) {
      effects.append(nodes[id].group.formula.effects);
      key = llvm::hash_combine(key, effects.size());
    }
    auto [known, isNew] =
        savings.try_emplace(llvm::hash_combine(key, search.digestOf(Formula(effects))));
    if (isNew)
      known->second = (move = inlining(tensor)).saving;
    move.saving = known->second;
    offer(std::move(move));
  }

  /// Inlined, a large product is computed by each of its readers. Merged with them all, it is not.
  void offerReaders(int tensor) {
    SmallVector<int, 2> ids{writers.at(tensor)};
    Term write = writeOf(nodes[ids[0]].group, tensor);
    llvm::append_range(ids, readers[tensor]);
    if (!values.at(tensor) || !write->products || ids.size() < 3 || ids.size() > mostFunnelled ||
        search.measure.elements(write->free) < fewestLarge || llvm::any_of(ids, [&](int id) {
          return nodes[id].group.launch || (id != ids[0] && nodes[id].group.formula.hasProducts());
        }))
      return;
    llvm::sort(ids, [&](int a, int b) { return nodes[a].position < nodes[b].position; });
    Move move = merging(ids);
    // What is as large, and goes on to other products, is better inlined there.
    if (llvm::none_of(storesOf(move.made.back()), [&](Term each) {
          return 2 * search.measure.elements(each->free) > search.measure.elements(write->free);
        }))
      offer(std::move(move));
  }

  /// Scores can go online only once the product that sums them is in, so that funnel goes further.
  void offerFunnels(int tensor) {
    SmallVector<SmallVector<int, 2>> funnels = funnelsFrom(tensor);
    for (auto [place, ids] : llvm::enumerate(ArrayRef(funnels).take_front(2)))
      if (ids.size() > 2)
        offer(funnelling(ids, /*onlyForScores=*/place > 0));
  }

  /// Whether `reader` alone reads what `writer` stores, and nothing waits for its other writes.
  bool servesOnly(int writer, int reader) {
    const Node &node = nodes[writer];
    return llvm::all_of(node.footprint.writes, [&](int tensor) {
      return readers[tensor].size() == size_t(values.lookup(tensor)) &&
             (readers[tensor].empty()
                  ? !llvm::any_of(order,
                                  [&](int id) {
                                    return id != writer &&
                                           nodes[id].footprint.writes.contains(tensor);
                                  })
                  : readers[tensor].contains(reader));
    });
  }

  /// Products that one group alone reads may pay only together, as an epilogue then loads nothing.
  void offerProducts(int reader) {
    SmallVector<int, 2> ids;
    for (int tensor : nodes[reader].footprint.reads)
      if (int writer = values.lookup(tensor) ? writers.lookup_or(tensor, -1) : -1;
          writer >= 0 && nodes[writer].group.formula.hasProducts() && servesOnly(writer, reader) &&
          !llvm::is_contained(ids, writer))
        ids.push_back(writer);
    if (ids.size() < 2 || nodes[reader].group.launch)
      return;
    llvm::sort(ids, [&](int a, int b) { return nodes[a].position < nodes[b].position; });
    ids.push_back(reader);
    offer(funnelling(ids, /*onlyForScores=*/false));
  }

  void offerAround(ArrayRef<int> ids) {
    std::set<int> tensors;
    std::set<std::pair<int, int>> pairs;
    for (int id : ids) {
      const Node &node = nodes[id];
      tensors.insert(node.footprint.reads.begin(), node.footprint.reads.end());
      tensors.insert(node.footprint.writes.begin(), node.footprint.writes.end());
      for (int way : {-1, 1}) {
        int left = phase != Phase::Inlining && !node.group.launch ? mostPartners : 0;
        for (int at = node.position + way;
             left && 0 <= at && at < std::ssize(order) && std::abs(at - node.position) <= farthest;
             at += way) {
          const Node &other = nodes[order[at]];
          if (!other.group.launch &&
              (other.footprint.conflictsWith(node.footprint) ||
               llvm::set_intersects(other.footprint.reads, node.footprint.reads) ||
               (other.group.formula.axes == node.group.formula.axes &&
                !(other.group.formula.hasProducts() || node.group.formula.hasProducts())))) {
            pairs.insert(way < 0 ? std::pair(order[at], id) : std::pair(id, order[at]));
            --left;
          }
        }
      }
    }
    for (int tensor : tensors)
      if (values.contains(tensor) && writers.contains(tensor)) {
        offerInlining(tensor);
        offerReaders(tensor);
        if (phase == Phase::Inlining)
          continue;
        offerFunnels(tensor);
        if (readers[tensor].size() == 1 && nodes[writers[tensor]].group.formula.hasProducts())
          offerProducts(*readers[tensor].begin());
      }
    for (auto [first, last] : pairs)
      offer(merging({first, last}));
  }

  /// Other moves may have changed the order, or given a value more readers, since this was offered.
  bool isStillLegal(const Move &move) {
    if (move.kind == Move::Funnel)
      return keepInputs(move.gone);
    if (move.kind == Move::Inline) {
      Term write = writeOf(nodes[move.gone[0]].group, move.inlined);
      return readers[move.inlined].size() + 1 == move.gone.size() &&
             llvm::all_of(llvm::drop_begin(move.gone),
                          [&](int reader) { return keepsItsInputs(move.gone[0], write, reader); });
    }
    auto isDropped = [&](int tensor) {
      return tensor >= 0 && !writeOf(move.made.back(), tensor) && values.lookup(tensor) &&
             isReadOutside(tensor, move.gone);
    };
    return followersOf(move.gone) && llvm::none_of(move.gone, [&](int id) {
             return llvm::any_of(nodes[id].footprint.writes, isDropped);
           });
  }

  void apply(const Move &move) {
    SmallVector<int> followers, added;
    if (move.kind == Move::Merge)
      followers = followersOf(move.gone).value_or(followers);
    for (int id : move.gone) {
      for (int tensor : nodes[id].footprint.reads)
        readers[tensor].erase(id);
      for (int tensor : nodes[id].footprint.writes)
        writers.erase(tensor);
    }
    SmallVector<int> next;
    for (int id : order) {
      const int *place = llvm::find(move.gone, id);
      if (place == move.gone.end()) {
        next.append(!llvm::is_contained(followers, id), id);
        continue;
      }
      nodes[id].position = -1;
      if (const Group &made = move.made[place - move.gone.begin()]; !made.formula.effects.empty()) {
        next.push_back(added.emplace_back(add(made)));
        next.append(followers);
      }
    }
    order = std::move(next);
    renumber();
    offerAround(added);
  }

  Body &body;
  Pool &pool;
  Search &search;
  std::deque<Node> nodes;
  SmallVector<int> order;
  /// The tensors that hold one value each, and whether that need not be stored if nothing reads it.
  llvm::DenseMap<int, bool> values;
  llvm::DenseSet<int> pinned;
  llvm::DenseMap<int, int> writers; ///< Only those of `values` are ever asked for.
  std::map<int, std::set<int>> readers;
  std::priority_queue<Move> queue;
  std::unordered_map<size_t, double> savings; ///< Of inlinings, by their groups' digest.
  Phase phase = Phase::Inlining;
};

} // namespace

std::vector<Group> group(Body &body, std::vector<Group> groups, Search &search,
                         DenseMap<Value, std::string> *reasons) {
  return Grouper(body, std::move(groups), search).run(reasons);
}

} // namespace tilec::fusion
