//===- ScheduleSearch.cpp - Times a func's best few schedules -------------===//
//
// The costliest step goes first. Its best few ranks race, the winner is kept,
// and so on down. Steps that do the same work, as repeated layers do, change
// together: one of thirty would gain less than the clock's noise.
//
//===----------------------------------------------------------------------===//
#include "jit/ScheduleSearch.h"

#include "runtime/core/Message.h"
#include "support/Workers.h"

#include "llvm/ADT/MapVector.h"

#include <set>

namespace tilec::jit {
namespace {

using core::Candidate;

constexpr int ranks = 4;
constexpr std::size_t maxGroups = 6;
/// A step with less of the func's cost than this could not show a gain.
constexpr double leastShare = 0.02;

struct Group {
  std::vector<std::size_t> steps;
  double cost = 0;
};

std::string hintFor(std::size_t step) { return core::concat("schedule_", step + 1); }

Candidate withRank(Candidate candidate, const Group &group, int rank) {
  for (std::size_t step : group.steps)
    candidate.hints[hintFor(step)] = rank;
  return candidate;
}

/// The costliest come first.
std::vector<Group> groupsOf(llvm::ArrayRef<core::TakenStep> steps,
                            const std::map<std::string, int> &fixed) {
  llvm::MapVector<std::uint64_t, Group, std::map<std::uint64_t, unsigned>> byWork;
  double total = 0;
  for (auto [place, step] : llvm::enumerate(steps)) {
    total += step.cost;
    if (!fixed.contains(hintFor(place))) {
      byWork[step.work].steps.push_back(place);
      byWork[step.work].cost += step.cost;
    }
  }
  std::vector<Group> groups;
  llvm::copy_if(llvm::make_second_range(byWork), std::back_inserter(groups),
                [&](const Group &group) { return group.cost >= leastShare * total; });
  std::ranges::sort(groups, {},
                    [](const Group &group) { return std::pair(-group.cost, group.steps[0]); });
  groups.resize(std::min(groups.size(), maxGroups));
  return groups;
}

class Search {
public:
  Search(core::Device &device, const core::Call &call, const Entering &enter)
      : device(device), call(call), enter(enter) {}

  Expected<std::vector<core::Trial>> run(const std::map<std::string, int> &fixed) {
    const Expected<core::Entrant> &defaults =
        entrants.emplace(Candidate(), enter({}, call.operands)).first->second;
    TILE_TRY(defaults);
    std::vector<Group> groups = groupsOf(defaults->plan.prepared.steps, fixed);
    // Kernels are shared, so this compiles all that the races will need.
    std::vector<Candidate> singles;
    for (const Group &group : groups)
      for (int rank = 0; rank < ranks; ++rank)
        singles.push_back(withRank({}, group, rank));
    TILE_TRY(prepare(singles));

    for (const Group &group : groups) {
      std::vector<Candidate> rivals;
      for (int rank : distinctRanks(group))
        rivals.push_back(withRank(best(), group, rank));
      if (!rivals.empty())
        TILE_TRY(race(rivals));
    }
    if (trials.empty())
      TILE_TRY(race({}));
    return trials;
  }

private:
  Status prepare(std::vector<Candidate> candidates) {
    std::erase_if(candidates,
                  [&](const Candidate &each) { return !entrants.emplace(each, Error{}).second; });
    return sideBySide(candidates.size(), [&](std::size_t i) {
      entrants.at(candidates[i]) = enter(candidates[i], call.operands);
    });
  }

  /// Ranks wrap round, and one of them is likely what the defaults take.
  std::vector<int> distinctRanks(const Group &group) const {
    auto workOf = [&](const core::Entrant &entrant) {
      const std::vector<core::TakenStep> &steps = entrant.plan.prepared.steps;
      return group.steps[0] < steps.size() ? steps[group.steps[0]].work : 0;
    };
    std::set<std::uint64_t> seen{workOf(*entrants.at({}))};
    std::vector<int> distinct;
    for (int rank = 0; rank < ranks; ++rank)
      if (const Expected<core::Entrant> &entrant = entrants.at(withRank({}, group, rank));
          !entrant || seen.insert(workOf(*entrant)).second)
        distinct.push_back(rank);
    return distinct;
  }

  /// The defaults set the standard, and the best so far is timed again beside its rivals.
  Status race(std::vector<Candidate> field) {
    if (Candidate leader = best(); !leader.hints.empty())
      field.insert(field.begin(), leader);
    field.emplace(field.begin());
    TILE_TRY(prepare(field));
    auto times = core::race(device, call, field.size(),
                            [&](std::size_t i, core::Operands) { return entrants.at(field[i]); });
    TILE_TRY(times);
    for (auto [candidate, time] : llvm::zip_equal(field, *times)) {
      std::erase_if(trials, [&](auto &each) { return each.candidate.hints == candidate.hints; });
      trials.push_back(core::trialOf(candidate, time));
    }
    return {};
  }

  Candidate best() const {
    return trials.empty() ? Candidate() : std::ranges::min(trials, core::isFaster).candidate;
  }

  core::Device &device;
  const core::Call &call;
  const Entering &enter;
  std::map<Candidate, Expected<core::Entrant>> entrants;
  std::vector<core::Trial> trials;
};

} // namespace

Expected<std::vector<core::Trial>> searchSchedules(core::Device &device, const core::Call &call,
                                                   const std::map<std::string, int> &fixed,
                                                   const Entering &enter) {
  return Search(device, call, enter).run(fixed);
}

} // namespace tilec::jit
