//===- Scatters.cpp - Finds the accesses whose addresses are data ---------===//
#include "simulator/ptx/Scatters.h"

#include <algorithm>

namespace tilec::sim {

std::vector<bool> findScatters(const Program &program) {
  std::vector<std::vector<const Instruction *>> users(program.registerNames.size());
  std::vector<const Instruction *> pending;
  for (const Instruction &instruction : program.instructions) {
    for (Register row : instruction.reads)
      users[row].push_back(&instruction);
    if (!instruction.addresses.empty() && !instruction.opcode.starts_with("ld.param"))
      pending.push_back(&instruction);
  }
  std::vector<bool> isData(users.size());
  while (!pending.empty()) {
    const Instruction &instruction = *pending.back();
    pending.pop_back();
    for (Register row : instruction.writes)
      if (!isData[row]) {
        isData[row] = true;
        pending.insert(pending.end(), users[row].begin(), users[row].end());
      }
  }
  std::vector<bool> scatters;
  scatters.reserve(program.instructions.size());
  for (const Instruction &instruction : program.instructions)
    scatters.push_back(
        std::ranges::any_of(instruction.addresses, [&](Register row) { return isData[row]; }));
  return scatters;
}

} // namespace tilec::sim
