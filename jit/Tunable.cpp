//===- Tunable.cpp - An instance, and those that `@tune` offers instead ---===//
//
// A hint never changes what a program means, but a parameter may: a block that
// covers a row of 40 need not cover one of 60. So tuning keeps two winners. The
// fastest serves exactly the sizes at which it was checked, and the fastest that
// changes no parameter serves the rest of their size class.
//
//===----------------------------------------------------------------------===//
#include "jit/Tunable.h"

#include "runtime/core/BoundPlan.h"
#include "runtime/core/Message.h"
#include "support/Interrupt.h"

#include <bit>

namespace tilec::jit {
namespace {

using core::Candidate;
using core::concat;

constexpr std::size_t maxCandidates = 256, maxRecentCalls = 256;

std::string exactKeyOf(const std::string &classKey, const core::Call &call) {
  return concat(classKey, "exactly", core::sizesOf(call), "\n");
}

} // namespace

Tunable::Tunable(std::shared_ptr<Source> given, Request wanted, Instantiated instantiated,
                 std::shared_ptr<Winners> winners)
    : defaults(std::make_shared<core::Instance>(instantiated.signature, instantiated.build)),
      source(std::move(given)), request(std::move(wanted)),
      candidates(std::move(instantiated.candidates)), winners(std::move(winners)),
      instances{{Candidate(), defaults}} {
  std::erase_if(candidates, [&](const auto &each) {
    return defaults->signature.parameters.contains(each.first)
               ? request.definitions.contains(each.first)
               : source->options.hints.contains(each.first);
  });
}

std::shared_ptr<core::Instance> Tunable::choose(const std::shared_ptr<core::Device> &device,
                                                core::Operands operands, core::Destination stream) {
  if (candidates.empty() || !device->driver())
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

Candidate Tunable::winnerFor(const std::shared_ptr<core::Device> &device, const core::Call &call,
                             core::Destination stream) const {
  std::string key = classKeyOf(*device, call), exactKey = exactKeyOf(key, call);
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

core::Preparer Tunable::preparerOf(const std::shared_ptr<core::Device> &device,
                                   std::vector<Candidate> entrants) const {
  return [this, device, entrants = std::move(entrants)](
             std::size_t index, core::Operands scratch) -> Expected<core::Entrant> {
    auto warning = std::make_shared<std::string>();
    core::Options options = source->options;
    options.warn = [warning](const std::string &text) { *warning = text; };
    auto instance = instanceOf(entrants[index], options);
    TILE_TRY(instance);
    Expected<core::Launchable> plan = (*instance)->prepare(device, scratch);
    TILE_TRY(plan);
    return core::Entrant{std::move(*plan), *warning};
  };
}

bool Tunable::keepsParameters(const Candidate &candidate) const {
  return std::ranges::includes(defaults->signature.parameters, candidate.definitions);
}

Expected<std::vector<core::Trial>> Tunable::tune(const std::shared_ptr<core::Device> &device,
                                                 core::Operands operands) {
  if (!device->driver())
    return core::wrongArgument("cannot tune on the interpreter, which compiles nothing");
  Expected<std::vector<Candidate>> all = listCandidates();
  TILE_TRY(all);
  Expected<core::Call> call = defaults->check(*device, operands, driver::Stream());
  TILE_TRY(call);

  TILE_TRY(device->synchronize());
  auto times = core::race(*device, *call, all->size(), preparerOf(device, *all));
  TILE_TRY(times);

  // Of equals, the first stays first.
  std::multimap<double, core::Trial> ranked;
  for (auto [candidate, time] : llvm::zip_equal(*all, *times))
    ranked.insert(
        {time ? *time : HUGE_VAL, {candidate, time ? *time : 0, time ? "" : time.error().message}});
  std::vector<core::Trial> trials;
  llvm::append_range(trials, llvm::make_second_range(ranked));
  auto general = std::ranges::find_if(trials, [&](const core::Trial &trial) {
    return trial.skipped.empty() && keepsParameters(trial.candidate);
  });
  std::string key = classKeyOf(*device, *call);
  winners->keep(exactKeyOf(key, *call), trials.front().candidate);
  winners->keep(key, general == trials.end() ? Candidate() : general->candidate);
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

/// The size class rounds each extent up to a power of two. Files count by their text alone.
std::string Tunable::classKeyOf(core::Device &device, const core::Call &call) const {
  const driver::Properties &gpu = device.driver()->properties();
  const core::Options &options = source->options;
  std::string key =
      concat("gpu ", gpu.name, ", ", gpu.computeCapability, ", ", gpu.multiprocessors, "\nsource");
  for (const manifest::SourceFile &file : source->text->files)
    key += " " + digestOf(file.text);
  key += "\nentry " + request.entry;
  for (const auto &[name, value] : request.definitions)
    key += concat(" ", name, "=", manifest::spell(value));
  key += concat("\noptions ", options.arch, options.precise ? " precise" : "",
                options.debug ? " debug" : "");
  for (const auto &[name, value] : options.hints)
    key += concat(" ", name, "=", value);
  key += "\nsizes";
  for (const core::BoundArgument &argument : call.arguments)
    for (int axis = 0; argument.tensor && axis < argument.tensor->rank(); ++axis)
      key +=
          concat(axis == 0 ? " " : "x", std::bit_ceil(std::uint64_t(argument.tensor->shape[axis])));
  return key + "\n";
}

} // namespace tilec::jit
