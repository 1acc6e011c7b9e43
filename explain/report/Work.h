//===- Work.h - The arithmetic of one call --------------------------------===//
#pragma once

#include "support/Expected.h"

#include <map>
#include <string_view>

namespace tilec::report {

/// See explain/Work.cpp for how it is counted.
struct Work {
  using ByType = std::map<std::string, double>;
  ByType products, others; ///< Operations, by the type of their operands.
  double programs = 0, programsCounted = 0;
  bool guessesBranch = false; ///< A condition depends on data, and both its sides are counted.
  std::string obstacle;       ///< Why there is no count, if so.
};

std::string toJson(const Work &work);
Expected<Work> readWork(std::string_view json);

} // namespace tilec::report
