//===- Race.cpp - Checks and times several plans for one call -------------===//
#include "runtime/core/Race.h"

#include "runtime/core/Scratch.h"
#include "support/Workers.h"

#include <algorithm>

namespace tilec::core {
namespace {

/// Entrants take turns, so that the clock's drift favours none. A turn is one batch of launches.
constexpr int rounds = 7, maxBatch = 100;
constexpr double batchMilliseconds = 2, maxMillisecondsEach = 200;

struct Runner {
  Expected<Entrant> entrant = Error{};
  int batch = 1;
  std::vector<double> times;
  double spent = 0;
};

class Race {
public:
  Race(Device &device, Scratch scratch, std::unique_ptr<Stream> stream, std::size_t count)
      : device(device), scratch(std::move(scratch)), stream(std::move(stream)), runners(count) {}

  Status prepareAll(const Preparer &prepare) {
    TILE_TRY(sideBySide(runners.size(),
                        [&](std::size_t i) { runners[i].entrant = prepare(i, scratch.operands); }));

    std::size_t bytes = 0;
    for (const Runner &runner : runners)
      if (runner.entrant)
        bytes = std::max(bytes, runner.entrant->plan.prepared.workspaceBytes);
    Expected<Allocation> memory = Allocation::make(device, bytes);
    TILE_TRY(memory);
    workspace = *memory;
    return {};
  }

  Status checkAll() {
    const Entrant *standard = nullptr;
    Scratch::Contents wanted;
    for (Runner &runner : runners) {
      Expected<Entrant> &entrant = runner.entrant;
      if (entrant && standard && standard->warning.empty() && !entrant->warning.empty())
        entrant = Error{ErrorCode::Program, entrant->warning};
      if (!entrant)
        continue;
      TILE_TRY(scratch.reset(/*all=*/true));
      Status verdict = launch(runner);
      TILE_TRY(checkInterrupt());
      // A fault on a GPU shows here, and leaves it unusable.
      TILE_TRY(stream->wait());
      Expected<Scratch::Contents> found = scratch.read();
      TILE_TRY(found);
      if (verdict && standard)
        verdict = scratch.compare(*found, wanted);
      if (!verdict) {
        entrant = verdict.error();
      } else if (!standard) {
        standard = &*entrant;
        wanted = std::move(*found);
      }
    }
    return standard ? Status() : runners.front().entrant.error();
  }

  bool isIn(std::size_t index) const { return bool(runners[index].entrant); }

  Expected<std::vector<Expected<double>>> timeAll() {
    for (int round = 0; round < rounds; ++round)
      for (Runner &runner : runners)
        if (runner.entrant && runner.spent < maxMillisecondsEach)
          TILE_TRY(takeTurn(runner));
    std::vector<Expected<double>> medians;
    for (Runner &runner : runners) {
      std::ranges::sort(runner.times);
      medians.push_back(runner.entrant
                            ? Expected<double>(runner.times[(runner.times.size() - 1) / 2])
                            : runner.entrant.error());
    }
    return medians;
  }

private:
  Status launch(const Runner &runner) const {
    return runner.entrant->plan.launch(scratch.operands, workspace.address(), stream->native());
  }

  Status takeTurn(Runner &runner) {
    TILE_TRY(scratch.reset(/*all=*/false));
    TILE_TRY(stream->startTimer());
    for (int i = 0; i < runner.batch; ++i)
      TILE_TRY(launch(runner));
    Expected<double> elapsed = stream->stopTimer();
    TILE_TRY(elapsed);
    runner.spent += *elapsed;
    double each = runner.times.emplace_back(*elapsed / runner.batch);
    if (!scratch.isRead())
      runner.batch = int(std::clamp<double>(batchMilliseconds / each, 1, maxBatch));
    return {};
  }

  Device &device;
  Scratch scratch;
  std::unique_ptr<Stream> stream;
  std::vector<Runner> runners;
  Allocation workspace;
};

/// What `finish` gives for a race whose entrants have been checked.
auto afterChecks(Device &device, const Call &call, std::size_t count, const Preparer &prepare,
                 auto finish) -> std::invoke_result_t<decltype(finish), Race &> {
  Expected<Scratch> scratch = Scratch::make(device, call);
  TILE_TRY(scratch);
  Expected<std::unique_ptr<Stream>> stream = device.createStream();
  TILE_TRY(stream);
  Race race(device, std::move(*scratch), std::move(*stream), count);
  TILE_TRY(race.prepareAll(prepare));
  TILE_TRY(race.checkAll());
  return finish(race);
}

} // namespace

Expected<std::vector<Expected<double>>> race(Device &device, const Call &call, std::size_t count,
                                             const Preparer &prepare) {
  return afterChecks(device, call, count, prepare, [](Race &race) { return race.timeAll(); });
}

Trial trialOf(Candidate candidate, const Expected<double> &milliseconds) {
  return milliseconds ? Trial{std::move(candidate), *milliseconds}
                      : Trial{std::move(candidate), 0, milliseconds.error().message};
}

bool isFaster(const Trial &a, const Trial &b) {
  return a.skipped.empty() && (!b.skipped.empty() || a.milliseconds < b.milliseconds);
}

Expected<bool> agree(Device &device, const Call &call, const Preparer &prepare) {
  return afterChecks(device, call, 2, prepare,
                     [](Race &race) -> Expected<bool> { return race.isIn(1); });
}

} // namespace tilec::core
