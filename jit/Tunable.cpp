//===- Tunable.cpp - An instance, and those that tuning offers instead ----===//
//
// A hint never changes what a program means, but a parameter may: a block that
// covers a row of 40 need not cover one of 60. So tuning keeps two winners. The
// fastest serves exactly the sizes at which it was checked, and the fastest that
// changes no parameter serves the rest of their size class.
//
// A func with no `@tune` races its schedules instead. Their ranks are those of
// one plan, so that winner serves only the calls that share it.
//
//===----------------------------------------------------------------------===//
#include "jit/Tunable.h"

#include "jit/ScheduleSearch.h"
#include "runtime/core/BoundPlan.h"
#include "runtime/core/Message.h"
#include "support/Interrupt.h"

namespace tilec::jit {
namespace {

using core::Candidate;
using core::concat;

constexpr std::size_t maxCandidates = 256, maxRecentCalls = 256;

} // namespace

Tunable::Tunable(std::shared_ptr<Source> given, Request wanted, Instantiated instantiated,
                 std::shared_ptr<Winners> winners)
    : defaults(std::make_shared<core::Instance>(instantiated.signature, instantiated.build)),
      source(std::move(given)), request(std::move(wanted)),
      candidates(std::move(instantiated.candidates)), keys(*source, request, instantiated),
      winners(std::move(winners)), instances{{Candidate(), defaults}} {
  std::erase_if(candidates, [&](const auto &each) {
    return defaults->signature.parameters.contains(each.first)
               ? request.definitions.contains(each.first)
               : source->options.hints.contains(each.first);
  });
}

std::shared_ptr<core::Instance> Tunable::choose(const std::shared_ptr<core::Device> &device,
                                                core::Operands operands, core::Destination stream) {
  if ((candidates.empty() && !hasTunedSchedules()) || !device->driver())
    return defaults;
  Expected<core::Call> call = defaults->check(*device, operands);
  if (!call)
    return defaults;
  std::lock_guard lock(mutex);
  if (std::uint64_t now = winners->changes;
      std::exchange(changes, now) != now || chosen.size() == maxRecentCalls)
    chosen.clear();
  std::shared_ptr<core::Instance> &choice = chosen[{device, core::BoundPlan::keyOf(*call)}];
  if (choice)
    return choice;

  Candidate winner = winnerFor(device, *call, stream);
  std::shared_ptr<core::Instance> &instance = instances[winner];
  if (!instance) {
    auto made = instanceOf(winner, source->options);
    if (isInterrupted())
      return defaults;
    instance = made ? *made : defaults;
  }
  // It may have won with other strides, and not compile for these.
  bool serves = instance != defaults && instance->prepare(device, operands);
  return isInterrupted() ? defaults : choice = serves ? instance : defaults;
}

bool Tunable::searchesSchedules() const {
  return candidates.empty() && isFunc(defaults->signature) &&
         !source->options.hints.contains("schedule");
}

/// Every call of a func asks, so this is quick once the answer has been no.
bool Tunable::hasTunedSchedules() {
  std::uint64_t now = winners->changes;
  if (untunedAt == now)
    return false;
  if (searchesSchedules() && winners->find(keys.ofAnyPlan()))
    return true;
  untunedAt = now;
  return false;
}

Candidate Tunable::winnerFor(const std::shared_ptr<core::Device> &device, const core::Call &call,
                             core::Destination stream) const {
  if (searchesSchedules())
    return winners->find(keys.ofPlan(*device, call)).value_or(Candidate());
  std::string key = keys.ofClass(*device, call), exactKey = keys.ofSizes(*device, call);
  std::optional<Candidate> ofClass = winners->find(key);
  if (!ofClass)
    return {};
  if (std::optional<Candidate> exact = winners->find(exactKey))
    return *exact;
  if (keepsParameters(*ofClass))
    return *ofClass;

  // It was stored with no exact sizes, and migrates to each size at which a call can check it.
  if (stream && device->settle(*stream))
    if (Expected<bool> agrees = core::agree(*device, call, preparerOf(device, {{}, *ofClass}))) {
      Candidate winner = *agrees ? *ofClass : Candidate();
      winners->keep(exactKey, winner);
      return winner;
    }
  source->warn(concat(source->text->files.front().name, ": warning: `", request.entry,
                      "` runs with its defaults, since its tuned parameters have not been checked "
                      "at these sizes; call it once without a plan, or tune it again"));
  return {};
}

Expected<core::Entrant> Tunable::enter(const std::shared_ptr<core::Device> &device,
                                       const Candidate &candidate, core::Operands operands) const {
  auto warning = std::make_shared<std::string>();
  core::Options options = source->options;
  options.warn = [warning](const std::string &text) { *warning = text; };
  auto instance = instanceOf(candidate, options);
  TILE_TRY(instance);
  Expected<core::Launchable> plan = (*instance)->prepare(device, operands);
  TILE_TRY(plan);
  return core::Entrant{std::move(*plan), *warning};
}

core::Preparer Tunable::preparerOf(const std::shared_ptr<core::Device> &device,
                                   std::vector<Candidate> entrants) const {
  return [this, device, entrants = std::move(entrants)](std::size_t index, core::Operands scratch) {
    return enter(device, entrants[index], scratch);
  };
}

bool Tunable::keepsParameters(const Candidate &candidate) const {
  return std::ranges::includes(defaults->signature.parameters, candidate.definitions);
}

Expected<std::vector<core::Trial>> Tunable::tune(const std::shared_ptr<core::Device> &device,
                                                 core::Operands operands) {
  if (!device->driver())
    return core::wrongArgument("cannot tune on the interpreter, which compiles nothing");
  Expected<std::vector<Candidate>> all =
      searchesSchedules() ? std::vector<Candidate>() : listCandidates();
  TILE_TRY(all);
  Expected<core::Call> call = defaults->check(*device, operands, driver::Stream());
  TILE_TRY(call);
  TILE_TRY(device->synchronize());
  Expected<std::vector<core::Trial>> found =
      searchesSchedules() ? searchSchedules(*device, *call, source->options.hints,
                                            std::bind_front(&Tunable::enter, this, device))
                          : raceCandidates(device, *call, *all);
  TILE_TRY(found);

  // Of equals, the first stays first.
  std::multiset ranked(found->begin(), found->end(), &core::isFaster);
  std::vector<core::Trial> trials(ranked.begin(), ranked.end());
  if (searchesSchedules()) {
    winners->keep(keys.ofPlan(*device, *call), trials.front().candidate);
    winners->keep(keys.ofAnyPlan(), {});
    return trials;
  }
  auto general = std::ranges::find_if(trials, [&](const core::Trial &trial) {
    return trial.skipped.empty() && keepsParameters(trial.candidate);
  });
  winners->keep(keys.ofSizes(*device, *call), trials.front().candidate);
  winners->keep(keys.ofClass(*device, *call),
                general == trials.end() ? Candidate() : general->candidate);
  return trials;
}

Expected<std::vector<core::Trial>>
Tunable::raceCandidates(const std::shared_ptr<core::Device> &device, const core::Call &call,
                        const std::vector<Candidate> &all) const {
  auto times = core::race(*device, call, all.size(), preparerOf(device, all));
  TILE_TRY(times);
  std::vector<core::Trial> trials;
  for (auto [candidate, time] : llvm::zip_equal(all, *times))
    trials.push_back(core::trialOf(candidate, time));
  return trials;
}

/// The defaults, and then every other combination.
Expected<std::vector<Candidate>> Tunable::listCandidates() const {
  if (candidates.empty())
    return core::wrongArgument("`", request.entry, "` has nothing to tune: list candidates above ",
                               "it, as in `@tune(warps = [4, 8])`, and leave them unset");
  const manifest::Definitions &parameters = defaults->signature.parameters;
  std::vector<Candidate> all(1);
  for (const auto &[name, values] : candidates) {
    if (all.size() * values.size() > maxCandidates)
      return core::wrongArgument("`@tune` gives `", request.entry, "` more than ", maxCandidates,
                                 " combinations, which is the limit");
    for (const Candidate &partial : std::exchange(all, {}))
      for (const manifest::Value &value : values) {
        Candidate &more = all.emplace_back(partial);
        if (parameters.contains(name))
          more.definitions[name] = value;
        else
          more.hints[name] = int(std::get<std::int64_t>(value));
      }
  }
  std::erase_if(all,
                [&](const Candidate &each) { return each.hints.empty() && keepsParameters(each); });
  all.emplace(all.begin());
  return all;
}

Expected<std::shared_ptr<core::Instance>> Tunable::instanceOf(const Candidate &candidate,
                                                              core::Options options) const {
  Request changed = request;
  changed.definitions.insert(candidate.definitions.begin(), candidate.definitions.end());
  options.hints.insert(candidate.hints.begin(), candidate.hints.end());
  auto made = instantiate(std::make_shared<Source>(source->text, std::move(options)), changed);
  TILE_TRY(made);
  return std::make_shared<core::Instance>(made->signature, made->build,
                                          keepsParameters(candidate) ? nullptr : defaults);
}

} // namespace tilec::jit
