//===- RacyReads.cpp - Tells the racing reads that matter from the rest ---===//
#include "simulator/machine/RacyReads.h"

#include "simulator/machine/Machine.h"
#include "support/Interrupt.h"

#include <algorithm>

namespace tilec::sim {
namespace {

/// Memory is as it was before the launch, both before this and after.
bool matters(const RacyReads &reads, const Machine &first, const Journal &results,
             const Options &options) {
  Counters counters;
  std::string output;
  Machine again{first.program, first.launch, counters, output, first.parameters, first.regions};
  again.registersPerThread = first.registersPerThread;
  again.mostInstructions = 2 * first.counters.instructions;
  again.global.spoilt = &reads;
  bool failed = false;
  try {
    runGrid(again, options);
  } catch (const Fault &) {
    failed = true;
  }
  if (Status status = checkInterrupt(); !status)
    throw Fault(status.error().message);
  return again.global.journal.restore() != results || failed || output != first.output;
}

} // namespace

void spoil(std::byte *data, Mask bytes) {
  for (Mask word = 0xf; bytes; bytes &= ~word, word <<= 4) {
    std::byte bits{};
    for (int i : Lanes{bytes & word})
      bits |= data[i];
    for (int i : Lanes{bytes & word})
      data[i] = std::byte(bits == std::byte() ? 0x3c : 0);
  }
}

void judgeRacyReads(const Machine &machine, const Options &options) {
  const std::vector<RacyReads> &all = machine.global.racyReads;
  if (all.empty())
    return;
  Journal results = machine.global.journal.restore();
  auto culprit = std::ranges::find_if(
      all, [&](const RacyReads &reads) { return matters(reads, machine, results, options); });
  results.restore();
  if (culprit != all.end())
    throw Fault(culprit->report);
}

} // namespace tilec::sim
