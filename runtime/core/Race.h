//===- Race.h - Checks and times several plans for one call ---------------===//
#pragma once

#include "runtime/core/Module.h"

namespace tilec::core {

struct Entrant {
  Launchable plan;
  std::string warning; ///< Any that compiling it drew.
};

/// Gives the entrant of that index for those operands. Several threads call it at once.
using Preparer = std::function<Expected<Entrant>(std::size_t, Operands)>;

/// The milliseconds that each of `count` entrants takes over `call`, or why it is out. The first
/// that runs sets the standard: another is out if its results differ, or if it alone warns. At
/// least one has a time. Nothing that `call` points to is written, nor may other work be writing
/// it.
Expected<std::vector<Expected<double>>> race(Device &device, const Call &call, std::size_t count,
                                             const Preparer &prepare);

/// From an item of what `race` gives.
Trial trialOf(Candidate candidate, const Expected<double> &milliseconds);
/// One that was skipped is slower than any other.
bool isFaster(const Trial &a, const Trial &b);

/// Whether the second of two entrants would stay in such a race. Neither is timed.
Expected<bool> agree(Device &device, const Call &call, const Preparer &prepare);

} // namespace tilec::core
