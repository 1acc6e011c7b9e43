//===- Hints.h - What `@hint` and `--hint` may set ------------------------===//
//
// `warps`, `stages` and `cluster` are for the back end. `schedule = N` has each
// step of a func take its N-th cheapest schedule, and `schedule_K` step K alone.
//
//===----------------------------------------------------------------------===//
#pragma once

#include <algorithm>
#include <string_view>

namespace tilec::manifest {

inline bool isScheduleHint(std::string_view name) {
  constexpr std::string_view prefix = "schedule_";
  if (!name.starts_with(prefix))
    return name == "schedule";
  name.remove_prefix(prefix.size());
  return !name.empty() && name.size() <= 9 && name[0] != '0' &&
         std::ranges::all_of(name, [](char c) { return c >= '0' && c <= '9'; });
}

inline bool isHint(std::string_view name) {
  return name == "warps" || name == "stages" || name == "cluster" || isScheduleHint(name);
}

inline int leastValueOfHint(std::string_view name) { return isScheduleHint(name) ? 0 : 1; }

} // namespace tilec::manifest
