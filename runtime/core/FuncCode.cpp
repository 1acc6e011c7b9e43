//===- FuncCode.cpp - Runs a `func` by its plan ---------------------------===//
#include "runtime/core/FuncCode.h"

#include "runtime/core/Facts.h"
#include "runtime/core/Message.h"

#include <algorithm>
#include <bit>

namespace tilec::core {
namespace {

/// `jobs` point into `boundPlan`, which the result keeps.
Ready readyFrom(BoundPlan boundPlan, std::vector<Job> jobs) {
  auto kept = std::make_shared<BoundPlan>(std::move(boundPlan));
  return {std::move(jobs), kept->workspaceBytes, std::bind_front(&BoundPlan::aim, kept)};
}

/// Remembers the schedules of recent calls, so that a repeated call only sets addresses.
class Recent {
public:
  /// Calls `use` with what `make` gave for a call like this one. It is out of the table meanwhile,
  /// so another thread makes its own, and none waits.
  Status with(const Call &call, const auto &make, const auto &use) {
    std::vector<std::int64_t> key = BoundPlan::keyOf(call);
    std::unique_lock lock(mutex);
    auto node = table.extract(key);
    lock.unlock();
    if (!node) {
      Expected<Ready> made = make();
      TILE_TRY(made);
      Table fresh;
      node = fresh.extract(fresh.emplace(std::move(key), std::move(*made)).first);
    }
    Status status = use(node.mapped());
    lock.lock();
    if (table.size() == capacity)
      table.clear();
    table.insert(std::move(node));
    return status;
  }

private:
  using Table = std::map<std::vector<std::int64_t>, Ready>;
  static constexpr std::size_t capacity = 256;
  std::mutex mutex;
  Table table;
};

/// The route and the code that one call chose, for other calls.
class PreparedFunc {
public:
  PreparedFunc(const PlannedFunc &func, Route route, std::vector<const Executable *> executables,
               std::size_t workspaceBytes)
      : func(func), route(std::move(route)), executables(std::move(executables)),
        workspaceBytes(workspaceBytes) {}

  Expected<Ready> makeReady(const Call &call) const {
    if (std::optional<std::string> obstacle = findObstacle(func, route, call))
      return outgrown(*obstacle);
    Expected<BoundPlan> boundPlan = BoundPlan::make(func, route, call);
    TILE_TRY(boundPlan);
    if (boundPlan->workspaceBytes > workspaceBytes)
      return outgrown(concat("a workspace of ", workspaceBytes, " bytes is enough, but it takes ",
                             boundPlan->workspaceBytes));
    std::vector<Job> jobs;
    for (std::size_t i = 0; i < executables.size(); ++i) {
      const BoundPlan::Launch &launch = boundPlan->launches[i];
      if (launch.call.programs == 0)
        continue;
      const manifest::Signature &kernel = launch.kernel->signature;
      if (std::optional<std::string> fact = findBrokenFact(executables[i]->facts, launch.call))
        return outgrown(hasUsersNames(kernel) ? concat(*fact, ", in its kernel `", kernel.name, "`")
                                              : *fact);
      jobs.push_back({executables[i], &launch.call});
    }
    return readyFrom(std::move(*boundPlan), std::move(jobs));
  }

private:
  const PlannedFunc &func;
  Route route;
  std::vector<const Executable *> executables; ///< One for each launch on the route.
  std::size_t workspaceBytes;
};

/// `needs` and `executables` have an item for each launch on the route.
std::vector<TakenStep> stepsOf(const Route &route, std::span<const KernelCode::Need> needs,
                               std::span<const Executable *const> executables) {
  std::vector<TakenStep> steps;
  std::size_t launch = 0;
  for (const Leg &leg : route) {
    std::uint64_t work = 0;
    auto mix = [&](std::uint64_t word) {
      work = std::rotl((work ^ word) * 0x9e3779b97f4a7c15, 31);
    };
    for (std::size_t end = launch + leg.candidate->launches.size(); launch < end; ++launch) {
      mix(reinterpret_cast<std::uintptr_t>(executables[launch]));
      std::ranges::for_each(needs[launch].call->grid, mix);
      for (const BoundArgument &argument : needs[launch].call->arguments)
        if (argument.tensor)
          std::ranges::for_each(argument.tensor->shape, mix);
    }
    if (!leg.snapshot)
      steps.push_back({leg.cost, work});
  }
  return steps;
}

class FuncCode final : public Code {
public:
  FuncCode(Device &device, PlanChooser planFor) : device(device), planFor(std::move(planFor)) {}

  Status call(const Call &call, driver::Stream stream) override {
    auto run = [&](Ready &ready) -> Status {
      Expected<driver::Address> workspace = driver::Address{0};
      if (ready.workspaceBytes > 0)
        workspace = device.borrow(ready.workspaceBytes, stream);
      TILE_TRY(workspace);
      ready.aim(call, *workspace);
      Status status = device.run(ready.jobs, ready.workspaceBytes, stream);
      if (ready.workspaceBytes > 0)
        device.giveBack(*workspace, stream);
      return status;
    };
    return recent.with(call, [&] { return makeReady(call); }, run);
  }

  Expected<Prepared> prepare(const Call &call) override {
    Expected<Routed> routed = route(call);
    TILE_TRY(routed);
    std::vector<KernelCode::Need> needs;
    for (const BoundPlan::Launch &launch : routed->boundPlan.launches)
      needs.push_back({launch.kernel, &launch.call});
    Expected<std::vector<const Executable *>> executables = KernelCode::executablesFor(needs);
    TILE_TRY(executables);
    std::size_t bytes = routed->boundPlan.workspaceBytes;
    auto prepared =
        std::make_shared<PreparedFunc>(*routed->func, routed->route, *executables, bytes);
    return Prepared{bytes, std::bind_front(&PreparedFunc::makeReady, prepared),
                    stepsOf(routed->route, needs, *executables)};
  }

private:
  struct Routed {
    const PlannedFunc *func;
    Route route;
    BoundPlan boundPlan;
  };

  Expected<Routed> route(const Call &call) const {
    Expected<const PlannedFunc *> func = planFor(call);
    TILE_TRY(func);
    // A module does not have a general variant of every kernel.
    for (std::vector<const manifest::Candidate *> barred;;) {
      Expected<Route> route = chooseRoute(**func, call, barred);
      TILE_TRY(route);
      Expected<BoundPlan> boundPlan = BoundPlan::make(**func, *route, call);
      TILE_TRY(boundPlan);
      std::size_t before = barred.size();
      for (const BoundPlan::Launch &launch : boundPlan->launches)
        if (!launch.kernel->serves(launch.call))
          barred.push_back(launch.candidate);
      if (barred.size() == before)
        return Routed{*func, std::move(*route), std::move(*boundPlan)};
    }
  }

  Expected<Ready> makeReady(const Call &call) const {
    Expected<Routed> routed = route(call);
    TILE_TRY(routed);
    std::vector<KernelCode::Need> needs;
    for (const BoundPlan::Launch &launch : routed->boundPlan.launches)
      if (launch.call.programs > 0)
        needs.push_back({launch.kernel, &launch.call});
    Expected<std::vector<const Executable *>> executables = KernelCode::executablesFor(needs);
    TILE_TRY(executables);
    std::vector<Job> jobs(needs.size());
    for (std::size_t i = 0; i < needs.size(); ++i)
      jobs[i] = {(*executables)[i], needs[i].call};
    return readyFrom(std::move(routed->boundPlan), std::move(jobs));
  }

  Device &device;
  const PlanChooser planFor;
  Recent recent;
};

} // namespace

std::shared_ptr<Code> makeFuncCode(Device &device, PlanChooser planFor) {
  return std::make_shared<FuncCode>(device, std::move(planFor));
}

std::shared_ptr<Code> makeFuncCode(Device &device, PlannedFunc func) {
  auto only = std::make_shared<const PlannedFunc>(std::move(func));
  return makeFuncCode(device,
                      [only](const Call &) -> Expected<const PlannedFunc *> { return only.get(); });
}

} // namespace tilec::core
