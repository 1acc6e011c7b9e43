//===- Target.h - What `.version` and `.target` allow ---------------------===//
#pragma once

#include <string_view>

namespace tilec::sim {

struct Target {
  int version = 0;    ///< Of PTX, times ten.
  int capability = 0; ///< 80 for `sm_80`.
  bool exact = false; ///< As in `sm_90a`: it has more instructions, and runs only on that GPU.
};

/// Reads the words after `.version` and `.target`, and refuses a version that predates the target.
Target parseTarget(std::string_view version, std::string_view name, int line);

/// Refuses an instruction that came with a later GPU, or a later version of PTX.
void checkAvailable(const Target &target, std::string_view opcode, int line);

/// Refuses a GPU that cannot run code for `target`.
void checkRunsOn(const Target &target, int capability);

} // namespace tilec::sim
