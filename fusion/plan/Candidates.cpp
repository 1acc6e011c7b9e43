//===- Candidates.cpp - Chooses the candidates of a step ------------------===//
//
// The launcher takes whichever candidate costs least at a call's sizes. Each one is
// code to compile, so a step has only as many as come close to the best at all of
// its samples, and then any that it needs to be right at every size.
//
//===----------------------------------------------------------------------===//
#include "fusion/plan/Candidates.h"

#include "fusion/plan/Samples.h"
#include "fusion/terms/Sizes.h"
#include "manifest/Element.h"
#include "support/Expected.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

using manifest::Expr;
using manifest::Op;

constexpr size_t mostForced = 48, mostNear = 8, mostCandidates = 12;
constexpr double nearSlack = 1.04, farSlack = 1.25;
/// How much longer a product takes if its threads fetch an operand themselves.
constexpr double unalignedSlowing = 4;

/// A proposal that is far behind the first serves only as a fallback.
size_t countWorthARank(ArrayRef<Proposal> proposals) {
  constexpr double farBehind = 8;
  return llvm::count_if(proposals, [&](const Proposal &each) {
    return each.cycles <= farBehind * proposals[0].cycles;
  });
}

bool areAlike(const Proposal &a, const Proposal &b) {
  return a.condition == b.condition && llvm::equal(a.drafts, b.drafts, [](auto &x, auto &y) {
           auto sorted = [](const Schedule &schedule) {
             auto tiles =
                 llvm::filter_to_vector(schedule.tiles, [](auto t) { return t.second > 1; });
             llvm::sort(tiles, [](auto p, auto q) { return p.first->id < q.first->id; });
             return std::tuple(tiles, schedule.rows, schedule.assumedWhole, schedule.assumedEven,
                               schedule.lookBackAxis);
           };
           return x.formula.axes == y.formula.axes && sorted(x.schedule) == sorted(y.schedule);
         });
}

/// Whether the rows of some operand of a product, which is an argument, are not whole vectors.
Term hasOddRows(Pool &pool, const Formula &formula) {
  Term isOdd = pool.boolean(false);
  for (Term term : formula.terms())
    if (term->kind == Kind::Product && takesTensorCores(term))
      for (Term operand : term->factors())
        if (operand->kind == Kind::Read && !operand->indices().empty() &&
            pool.tensorOf(operand) < std::ssize(pool.signature.arguments)) {
          Term length = pool.view(operand->number).axes.back().extent;
          Term vector = pool.integer(sm::vectorBytes / bytesOf(operand));
          isOdd = pool.map<arith::OrIOp>(
              {isOdd, pool.less(pool.multiply(pool.floorDiv(length, vector), vector), length)});
        }
  return isOdd;
}

/// The fewest rows of `costs`, from the first on, that are near the least of each column.
SmallVector<size_t> cover(const std::vector<std::vector<double>> &costs, double slack) {
  std::vector<double> least = costs[0], reached = costs[0];
  for (const std::vector<double> &row : costs)
    for (auto [best, cost] : llvm::zip(least, row))
      best = std::min(best, cost);
  SmallVector<size_t> chosen{0};
  while (chosen.size() < mostCandidates) {
    auto gainOf = [&](const std::vector<double> &row) {
      double gain = 0;
      for (auto [cost, had, best] : llvm::zip(row, reached, least))
        if (cost < had && had > slack * best)
          gain += std::log(std::min(had, 16 * best) / std::min(cost, 16 * best));
      return gain;
    };
    auto next = std::ranges::max_element(costs, {}, gainOf);
    if (gainOf(*next) <= 0)
      break;
    chosen.push_back(next - costs.begin());
    for (auto [had, cost] : llvm::zip(reached, *next))
      had = std::min(had, cost);
  }
  return chosen;
}

/// Adds the proposals, which are in order, that are right where none of `chosen` need be.
void addFallbacks(std::vector<Candidate> &chosen, ArrayRef<Candidate> proposals) {
  auto add = [&](auto serves) {
    if (llvm::none_of(chosen, serves))
      chosen.push_back(*llvm::find_if(proposals, serves));
  };
  add([](const Candidate &each) { return each.proposal.condition->integer() == 1; });
  add([](const Candidate &each) { return each.proposal.isGeneral(); });
}

} // namespace

Expr Chooser::where(Term applies, Expr cost) const {
  return applies->integer() == 1 ? cost
                                 : Expr::apply(Op::Select, {exprOf(pool, applies), std::move(cost),
                                                            Expr::real(INFINITY)});
}

Expr Chooser::costOf(const Proposal &proposal, Measure &measure) {
  std::optional<Expr> sum;
  for (const auto &[formula, schedule, cost] : proposal.drafts) {
    Expr each = costAtLaunch(pool, formula, schedule, cost, measure, target);
    if (Term isOdd = spreads ? hasOddRows(pool, formula) : pool.boolean(false);
        !isOdd->integer() && !measure.valueOf(isOdd))
      each = Expr::apply(Op::Multiply, {each, Expr::apply(Op::Select, {exprOf(pool, isOdd),
                                                                       Expr::real(unalignedSlowing),
                                                                       Expr::real(1)})});
    sum = sum ? Expr::apply(Op::Add, {*sum, each}) : each;
  }
  return where(proposal.fits, sum.value_or(Expr::real(0)));
}

std::vector<Proposal> Chooser::propose(const Formula &formula, size_t count) {
  std::vector<Proposal> proposals = search.propose(formula, count);
  if (proposals.empty())
    throw Error{ErrorCode::Internal, "a step has no schedule"};
  return proposals;
}

std::vector<Proposal> Chooser::ranked(const Formula &formula) {
  std::vector<Proposal> proposals = propose(formula, mostForced);
  proposals.erase(proposals.begin() + countWorthARank(proposals), proposals.end());
  return proposals;
}

std::vector<Candidate> Chooser::choose(const Formula &formula) {
  const Sample &sample = search.measure.sample;
  std::vector<Sample> samples = (spreads ? samplesFarFrom : samplesNear)(pool, formula, sample);
  std::vector<Candidate> all;
  auto add = [&](const Proposal &proposal, Measure &measure) {
    if (llvm::none_of(all,
                      [&](const Candidate &each) { return areAlike(each.proposal, proposal); }))
      all.push_back({proposal, costOf(proposal, measure)});
  };
  for (const Proposal &proposal : propose(formula, spreads || samples.empty() ? 1 : mostNear))
    all.push_back({proposal, costOf(proposal, search.measure)});
  for (const Sample &far : spreads ? ArrayRef(samples) : ArrayRef<Sample>()) {
    Search &other =
        others.try_emplace({far.dimensions, far.arguments}, pool, target, far, names).first->second;
    if (std::vector<Proposal> found = other.propose(formula, 1); !found.empty())
      add(found[0], other.measure);
  }
  std::vector<std::vector<double>> costs;
  for (const Candidate &candidate : all) {
    std::vector<double> &row = costs.emplace_back();
    for (const Sample &each : samples)
      row.push_back(manifest::toDouble(evaluate(candidate.cost, each.dimensions, each.arguments)));
  }
  std::vector<Candidate> chosen;
  for (size_t place : cover(costs, spreads ? farSlack : nearSlack))
    chosen.push_back(all[place]);
  addFallbacks(chosen, all);
  for (Candidate &each : chosen)
    each.cost = chosen.size() == 1 ? Expr::real(0) : where(each.proposal.condition, each.cost);
  return chosen;
}

std::vector<Candidate> Chooser::force(const Formula &formula, int rank) {
  std::vector<Candidate> all;
  std::vector<Proposal> proposals = propose(formula, mostForced);
  all.reserve(proposals.size());
  for (const Proposal &proposal : proposals)
    all.push_back({proposal, {}});
  std::vector<Candidate> chosen{all[static_cast<size_t>(rank) % countWorthARank(proposals)]};
  addFallbacks(chosen, all);
  for (auto [place, each] : llvm::enumerate(chosen))
    each.cost = where(pool.both(each.proposal.condition, each.proposal.fits),
                      Expr::real(static_cast<double>(place)));
  return chosen;
}

std::vector<Candidate> Chooser::chooseGeneral(const Formula &formula) {
  std::vector<Proposal> proposals = propose(formula, 1);
  return {{*llvm::find_if(proposals, std::mem_fn(&Proposal::isGeneral)), Expr::real(0)}};
}

} // namespace tilec::fusion
