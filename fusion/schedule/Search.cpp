//===- Search.cpp - Finds the cheapest ways to run a formula --------------===//
//
// Each form of the formula has its schedules ranked. A proposal is one of those, after
// the form's copies; or the splits of a long reduction and then whatever is cheapest
// for the rest; or a scan with look-back.
//
//===----------------------------------------------------------------------===//
#include "fusion/schedule/Search.h"

#include "fusion/normalise/Forms.h"
#include "fusion/rewrite/Rewrites.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Sizes.h"
#include "support/StableSort.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// A split's cost is only a guess until it is made, so this many are.
constexpr size_t fewestSplits = 3;

constexpr int mostSplitsInARow = 6;
/// To sort the rounds, or to number their splits, each is compared with all the others.
constexpr int64_t mostRounds = 4096;
/// Whoever asks for no more than these wants only what might be the best.
constexpr size_t mostPruned = 8;

/// A long row that is not whole vectors also needs room to be skewed; see SkewRows.cpp.
Term fitsTile(Pool &pool, Term extent, int64_t tile) {
  Term needed = extent;
  if (tile > sm::longestRowInABlock) {
    Term vectors = pool.floorDiv(extent, pool.integer(8));
    Term isOdd = pool.less(pool.multiply(vectors, pool.integer(8)), extent);
    needed = pool.select(isOdd, pool.add(extent, pool.integer(sm::lineBytes)), extent);
  }
  return pool.both(pool.less(pool.integer(0), extent), pool.less(needed, pool.integer(tile + 1)));
}

auto firstOf(const auto &list, size_t count) {
  return llvm::make_range(list.begin(), std::next(list.begin(), std::min(count, list.size())));
}

/// No schedule can beat the time that it takes to move each tensor once, or to multiply.
double leastCyclesOf(Pool &pool, const Formula &formula, Measure &measure,
                     const sm::Target &target) {
  constexpr double mostBytes = 32;
  double moving = 0, multiplying = 0;
  for (Term term : formula.terms())
    if (term->isAccess())
      moving = std::max(moving, Reach(pool, term, measure).footprint / mostBytes);
    else if (term->kind == Kind::Product)
      multiplying += measure.elements(term->free) * measure.elements(term->axis()) *
                     static_cast<double>(bytesOf((*term)[1])) / target.code.tensorRate;
  return launchCycles + std::max(moving, multiplying / 2) / target.multiprocessors;
}

void keepBest(std::vector<Proposal> &choices, size_t count) {
  stableSort(choices, [](const auto &a, const auto &b) { return a.cycles < b.cycles; });
  if (choices.size() > count)
    choices.erase(choices.begin() + count, choices.end());
}

/// Proposals with the same launches, and the same tiles in the longest, take much the same time.
std::vector<int64_t> kindOf(const Proposal &proposal) {
  const Schedule &schedule = std::ranges::max_element(proposal.drafts, {}, [](const Draft &each) {
                               return each.cost.total;
                             })->schedule;
  std::set<std::pair<int, int64_t>> tiles;
  for (auto [axis, tile] : schedule.tiles)
    if (tile > 1)
      tiles.emplace(axis->extent()->id, tile);
  std::vector<int64_t> kind{std::ssize(proposal.drafts)};
  for (auto [extent, tile] : tiles)
    kind.insert(kind.end(), {extent, tile});
  return kind;
}

} // namespace

size_t Search::digestOf(const Formula &formula, bool isRough) {
  constexpr double negligible = 1.0 / 256;
  DenseMap<Term, size_t> digests;
  DenseMap<const void *, size_t> scans;
  DenseMap<int, size_t> tensors;
  std::vector<Term> terms = formula.terms();
  double largest = 0;
  for (Term term : terms)
    largest =
        isRough && term->isAccess() ? std::max(largest, measure.elements(term->free)) : largest;
  for (Term term : terms) {
    size_t digest = llvm::hash_combine(term->kind, term->type, term->attribute, term->name);
    if (term->kind == Kind::Read && isRough &&
        measure.elements(term->free) < negligible * largest) {
      for (Term axis : term->free)
        digest += llvm::hash_value(axis);
      digests[term] = digest;
      continue;
    }
    if (term->kind == Kind::Axis) {
      digest = llvm::hash_value(term);
    } else if (term->isAccess()) {
      const View &view = pool.view(term->number);
      digest =
          llvm::hash_combine(digest, tensors.try_emplace(view.tensor, tensors.size()).first->second,
                             view.tensor < std::ssize(pool.signature.arguments), term->isAtomic(),
                             llvm::is_contained(measure.sample.dense, view.tensor));
      for (double stride : measure.stridesOf(view.tensor))
        digest = llvm::hash_combine(digest, llvm::bit_cast<uint64_t>(stride));
      for (const View::Axis &axis : view.axes)
        digest = llvm::hash_combine(digest, axis.extent, axis.along, axis.step);
    } else {
      digest = llvm::hash_combine(digest, term->number,
                                  scans.try_emplace(term->op, scans.size()).first->second);
    }
    // Layers may also be the slices of one tensor.
    if (term->kind != Kind::Axis)
      for (Term operand : term->operands)
        digest = llvm::hash_combine(digest, term->isAccess() && operand->integer() &&
                                                    operand->type.isInteger(64)
                                                ? 0
                                                : digests.lookup(operand));
    digests[term] = digest;
  }
  size_t all = 0;
  for (Term effect : formula.effects)
    all = llvm::hash_combine(all, digests[effect]);
  return all;
}

const Ranking &Search::rank(const Formula &formula) {
  return rankings.try_emplace(digestOf(formula), pool, formula, measure, target).first->second;
}

void Search::append(Proposal &proposal, const Workload &work, const Schedule &schedule) {
  Cost cost = costOf(work, schedule, measure, target);
  proposal.cycles += cost.total;
  for (Term axis : schedule.assumedWhole)
    proposal.fits = pool.both(proposal.fits, fitsTile(pool, axis->extent(), schedule.tile(axis)));
  for (auto [extent, tile] : schedule.assumedEven) {
    Term even = pool.multiply(pool.floorDiv(extent, pool.integer(tile)), pool.integer(tile));
    proposal.fits = pool.both(proposal.fits, pool.compare(arith::CmpIPredicate::eq, extent, even));
  }
  proposal.drafts.push_back({work.formula, schedule, std::move(cost)});
}

bool Search::split(Proposal &proposal, const Formula &formula, const Ranking::Split &choice,
                   int depth, bool endsGeneral) {
  Schedule schedule = choice.schedule;
  Formula rest = workOf(pool, formula, schedule, measure).formula;
  Term parts = schedule.blocks(pool, choice.axes), one = pool.integer(1);
  if (choice.slots) {
    Term spare = pool.floorDiv(pool.integer(std::min(choice.slots, mostSplits)),
                               schedule.blocks(pool, schedule.grid(rest)));
    // The fewest that are as short as `spare` would be, so that none is empty.
    parts = pool.ceilDiv(parts, pool.max(pool.ceilDiv(parts, pool.max(spare, one)), one));
  }
  parts = pool.max(parts, pool.integer(2));
  if (!isKnownAtLaunch(parts))
    return false;
  if (!parts->integer())
    names[parts] = "splits";
  Formula first = splitReductions(pool, rest, schedule, choice.axes, parts);
  if (first.effects.empty())
    return false;
  append(proposal, {pool, first, schedule, measure}, schedule);
  if (!endsGeneral)
    return finish(proposal, rest, depth + 1);
  const std::optional<Schedule> &last = rank(rest).general;
  if (last)
    append(proposal, workOf(pool, rest, *last, measure), *last);
  return last.has_value();
}

bool Search::lookBack(Proposal &proposal, Formula formula, Schedule schedule, Term axis) {
  schedule.lookBackAxis = axis;
  Term programs = pool.max(schedule.blocks(pool, schedule.grid(formula)), pool.integer(0));
  int64_t words = 0; // In each program's slot; see LookBack.cpp.
  for (Term term : formula.terms())
    if (term->kind == Kind::Scan && term->axis() == axis) {
      int64_t each = 0;
      for (Term source : llvm::drop_begin(term->operands))
        each += llvm::divideCeil(source->type.getIntOrFloatBitWidth(), 32);
      words = std::max(words, each * schedule.elements(term->free) / schedule.tile(axis));
    }
  Term slot =
      pool.axis(pool.add(pool.multiply(programs, pool.integer(words)), pool.integer(1)), {});
  constexpr int64_t mostWords = 1024;
  if (words > mostWords || slot->kind != Kind::Axis || !isKnownAtLaunch(slot->extent()))
    return false;
  schedule.flags = pool.addTemporary(slot->type, slot->extent());
  names[slot->extent()] = "flags";
  finish(proposal, Formula({pool.write(schedule.flags, slot, pool.integer(0), slot)}),
         mostSplitsInARow);
  formula.notes.insert(
      "programs split a long scan, and find the totals before theirs by look-back");
  append(proposal, workOf(pool, formula, schedule, measure), schedule);
  return true;
}

bool Search::survey(Proposal &proposal, const Formula &formula, Schedule schedule) {
  Workload work = workOf(pool, formula, schedule, measure);
  std::optional<Formula> first = surveyMask(pool, work.formula, schedule);
  if (!first || !finish(proposal, *first, 1))
    return false;
  append(proposal, work, schedule);
  // How much the mask hides is unknown, so a survey is taken only if it risks little.
  constexpr double likelySkipped = 0.2;
  double &cycles = proposal.drafts.back().cost.total;
  double saved = (cycles - launchCycles) * likelySkipped;
  cycles -= saved;
  proposal.cycles -= saved;
  return true;
}

bool Search::sort(Proposal &proposal, Formula formula, const Schedule &schedule) {
  const Term *round = llvm::find_if(formula.axes, isRound);
  std::optional<Formula> first =
      round != formula.axes.end() ? sortRounds(pool, formula) : std::nullopt;
  if (!first || !finish(proposal, *first, mostSplitsInARow))
    return false;
  append(proposal, workOf(pool, formula, schedule, measure), schedule);
  proposal.fits =
      pool.both(proposal.fits, pool.less((*(*round)->extent())[0], pool.integer(mostRounds)));
  // The lengths are unknown. If they vary, the last wave lasts a part of a program longer.
  constexpr double likelyTail = 0.3;
  Cost &cost = proposal.drafts.back().cost;
  double waves = cost.programs / static_cast<double>(cost.slots);
  double saved = (cost.total - launchCycles) * likelyTail / waves;
  cost.total -= saved;
  proposal.cycles -= saved;
  return waves > 1;
}

bool Search::balance(Proposal &proposal, const Formula &formula) {
  constexpr int64_t waves = 4;
  constexpr double leastRoundCycles = 600'000;
  const Term *round = llvm::find_if(formula.axes, isRound);
  const Ranking &ranking = rank(formula);
  if (round == formula.axes.end() || ranking.plain.empty() || measure.extentOf(*round) < 2)
    return false;
  bool isFew =
      !ranking.split.empty() && ranking.split.begin()->first < ranking.plain.begin()->first;
  Schedule schedule =
      isFew ? ranking.split.begin()->second.schedule : ranking.plain.begin()->second;
  Workload work = workOf(pool, formula, schedule, measure);
  auto loop = llvm::find_if(work.loops, [](const Workload::Loop &each) {
    return each.canSplit && each.axes.size() == 1 && isRagged(each.axes[0]);
  });
  Cost whole = costOf(work, schedule, measure, target);
  double filled = whole.programs / double(whole.slots),
         roundCycles = whole.total / std::ceil(filled);
  if (loop == work.loops.end() || roundCycles < leastRoundCycles)
    return false;
  Terms others = schedule.grid(formula);
  llvm::erase(others, *round);
  Term spare = pool.ceilDiv(pool.integer(std::min(waves * whole.slots, mostSplits)),
                            pool.max(schedule.blocks(pool, others), pool.integer(1)));
  Formula rest = work.formula;
  Schedule split = schedule;
  std::vector<Formula> first = splitByLength(pool, rest, split, loop->axes[0], spare);
  if (first.empty() || !finish(proposal, first[0], mostSplitsInARow) ||
      !finish(proposal, first[1], mostSplitsInARow))
    return false;
  append(proposal, {pool, first[2], split, measure}, split);
  // It does the same work, in full waves. The lengths are unknown, but any round might be far
  // longer than the rest, and would then end alone. Few rounds are split anyway, so they gain less.
  double even = std::max(roundCycles * filled, whole.parts.memory);
  even -= filled > 0.5 ? 0.4 * std::min(roundCycles, even) : 0.15 * even;
  double &cycles = proposal.drafts.back().cost.total;
  proposal.cycles += launchCycles + even - cycles;
  cycles = launchCycles + even;
  proposal.fits =
      pool.both(proposal.fits, pool.less((*(*round)->extent())[0], pool.integer(mostRounds)));
  return finish(proposal, rest, mostSplitsInARow);
}

void Search::extend(const Proposal &start, const Formula &formula, size_t count, int depth,
                    std::vector<Proposal> &found) {
  const Ranking &ranking = rank(formula);
  for (const auto &[cycles, schedule] : firstOf(ranking.plain, count))
    append(found.emplace_back(start), workOf(pool, formula, schedule, measure), schedule);
  if (!depth && formula.hasProducts() && !ranking.plain.empty() && formula.shares().empty())
    if (Proposal proposal = start; survey(proposal, formula, ranking.plain.begin()->second))
      found.push_back(std::move(proposal));
  if (Proposal proposal = start;
      !depth && !ranking.plain.empty() && sort(proposal, formula, ranking.plain.begin()->second))
    found.push_back(std::move(proposal));
  if (Proposal proposal = start; !depth && !isEstimating && balance(proposal, formula))
    found.push_back(std::move(proposal));
  size_t splits = depth >= mostSplitsInARow ? 0
                  : depth || isEstimating   ? 1
                                            : std::max(count, fewestSplits);
  for (const auto &[cycles, choice] : firstOf(ranking.split, splits)) {
    Proposal proposal = start;
    if (count <= mostPruned &&
        cycles + launchCycles >
            std::min(ranking.plain.begin()->first * (count > 1 ? 1.25 : 1), ceiling))
      break;
    if (formula.scans(choice.axes[0]) ? lookBack(proposal, formula, choice.schedule, choice.axes[0])
                                      : split(proposal, formula, choice, depth))
      found.push_back(std::move(proposal));
  }
}

bool Search::finish(Proposal &start, const Formula &formula, int depth) {
  std::vector<Proposal> found;
  extend(start, formula, 1, depth, found);
  keepBest(found, 1);
  if (!found.empty())
    start = std::move(found[0]);
  return !found.empty();
}

/// Other sizes may give more splits than the best proposal's last tile holds, and still need them.
void Search::splitAtEverySize(const Formula &formula, std::vector<Proposal> &found) {
  for (const auto &[cycles, choice] : rank(formula).split)
    if (!choice.schedule.assumes() && !formula.scans(choice.axes[0])) {
      Proposal proposal{{}, pool.boolean(true), pool.boolean(true)};
      if (cycles + launchCycles < found.back().cycles && split(proposal, formula, choice, 0, true))
        found.push_back(std::move(proposal));
      return;
    }
}

std::vector<Proposal> Search::propose(const Formula &formula, size_t count) {
  std::vector<Form> forms = formsOf(pool, formula, measure, target);
  std::optional<Schedule> general = rank(forms[0].formula).general;
  if (!general)
    return {};
  std::vector<Proposal> found;
  // The cheapest of the forms that are right at every size, as they stand.
  std::pair<double, const Formula *> plainest{HUGE_VAL, &forms[0].formula};
  for (const Form &form : forms) {
    size_t known = found.size();
    Proposal start{{}, form.condition, pool.boolean(true)};
    for (const Formula &first : form.before)
      finish(start, first, mostSplitsInARow);
    auto best = std::ranges::min_element(found, {}, &Proposal::cycles);
    if (count > mostPruned || best == found.end() ||
        start.cycles + leastCyclesOf(pool, form.formula, measure, target) <
            std::min(best->cycles, ceiling))
      extend(start, form.formula, count, 0, found);
    for (Proposal &each : llvm::drop_begin(found, known)) {
      for (const Formula &last : form.after)
        finish(each, last, mostSplitsInARow);
      if (form.before.empty() && form.condition->integer() == 1 && each.cycles < plainest.first)
        plainest = {each.cycles, &form.formula};
    }
  }
  std::erase_if(found, [](const Proposal &each) { return each.cycles == HUGE_VAL; });
  if (!isEstimating || found.empty())
    append(found.emplace_back(Proposal{{}, pool.boolean(true), pool.boolean(true)}),
           workOf(pool, forms[0].formula, *general, measure), *general);
  if (!isEstimating)
    splitAtEverySize(*plainest.second, found);
  keepBest(found, found.size());
  std::vector<Proposal> kept;
  std::set<std::vector<int64_t>> seen{kindOf(found[0])};
  bool hasUnconditional = false, hasGeneral = false;
  for (Proposal &each : found) {
    bool isFirst = &each == found.data();
    isFirst |= each.condition->integer() == 1 && !std::exchange(hasUnconditional, true);
    isFirst |= each.isGeneral() && !std::exchange(hasGeneral, true);
    if (isFirst || (kept.size() < count && seen.insert(kindOf(each)).second))
      kept.push_back(std::move(each));
  }
  return kept;
}

bool Search::isOversized(ArrayRef<Term> writes) {
  constexpr double mostSpareBytes = 0x1p31, mostTimesArguments = 2;
  double stored = 0, arguments = 0;
  if (holdsRagged(pool, writes))
    return true;
  for (Term write : writes)
    stored += Reach(pool, write, measure).footprint;
  for (auto [tensor, argument] : llvm::enumerate(pool.signature.arguments))
    if (argument.isTensor && !argument.absent)
      arguments += measure.stridesOf(tensor).back() * manifest::bytesOf(argument.type);
  return stored > mostSpareBytes && stored > mostTimesArguments * arguments;
}

double Search::rentOf(ArrayRef<Term> writes, const Formula &fused, double cycles) {
  constexpr double bytesPerCycle = 10, mostShare = 0.25, mostShareForScores = 0.8;
  constexpr double shareForPartials = 0.08;
  double stored = 0, touched = 0;
  if (writes.empty() || fused.effects.empty())
    return 0;
  for (Term write : writes)
    stored += Reach(pool, write, measure).footprint;
  for (Term term : fused.terms())
    touched += term->isAccess() ? Reach(pool, term, measure).footprint : 0;
  // Scores grow with the square of a length, and soon decide what fits in memory at all.
  // Their gradients are not reduced, and are known only by their size.
  bool isChain = llvm::any_of(fused.effects, [](Term effect) { return effect->products > 1; });
  if (fused.hasScores() ? 64 * stored > touched : isChain && stored > 4 * touched)
    return cycles * (8 * stored > touched ? mostShareForScores : mostShare);
  // A statistic over several axes can share its pass with another only once it is whole.
  Term part = writes[0]->value(),
       whole = fused.effects[0]->kind == Kind::Write ? fused.effects[0]->value() : part;
  bool isPartial = part->kind == Kind::Reduce && part->nesting.size() == 1 &&
                   whole->kind == Kind::Reduce && (*whole)[1]->kind == Kind::Reduce &&
                   !whole->free.empty() && llvm::none_of(termsIn(part), [](Term each) {
                     return each->name && each->name.strref().starts_with("math");
                   });
  return std::clamp(stored / bytesPerCycle / target.multiprocessors,
                    isPartial ? cycles * shareForPartials : 0, cycles * mostShare);
}

double Search::cyclesOf(const Formula &formula, double most) {
  auto [place, isNew] = estimates.try_emplace(digestOf(formula, /*isRough=*/true));
  Estimate &known = place->second;
  if (isNew || (known.ceiling < known.cycles && known.ceiling < most)) {
    // The cost of a split is a guess until it is made.
    llvm::SaveAndRestore lowered(ceiling, 1.5 * most);
    llvm::SaveAndRestore estimating(isEstimating, true);
    std::vector<Proposal> found = propose(formula, 1);
    known = {found.empty() ? HUGE_VAL : found[0].cycles, most};
  }
  return known.cycles;
}

} // namespace tilec::fusion
