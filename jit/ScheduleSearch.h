//===- ScheduleSearch.h - Times a func's best few schedules ---------------===//
#pragma once

#include "runtime/core/Race.h"

namespace tilec::jit {

/// Prepares the func with a candidate's hints. Several threads call it at once.
using Entering = std::function<Expected<core::Entrant>(const core::Candidate &, core::Operands)>;

/// Every set of `schedule_K` hints that was tried, in no order. It leaves alone the steps that
/// `fixed` has a hint for.
Expected<std::vector<core::Trial>> searchSchedules(core::Device &device, const core::Call &call,
                                                   const std::map<std::string, int> &fixed,
                                                   const Entering &enter);

} // namespace tilec::jit
