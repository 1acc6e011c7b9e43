//===- Warp.cpp - Runs one warp, through divergence and back --------------===//
//
// Of the paths that can run, the one of lowest rank does, and paths that meet
// merge. So both sides of a branch reach its join before either goes on.
//
//===----------------------------------------------------------------------===//
#include "simulator/machine/Machine.h"

#include <algorithm>
#include <utility>

namespace tilec::sim {
namespace {

void addPath(Warp &warp, std::uint32_t pc, Mask lanes, bool waiting = false) {
  if (!lanes)
    return;
  for (Path &path : warp.paths)
    if (path.pc == pc) {
      path = {pc, path.lanes | lanes, waiting};
      return;
    }
  warp.paths.push_back({pc, lanes, waiting});
}

/// Whether all the lanes that must execute this instruction together are here.
bool hasCompany(Step &step, const Instruction &instruction, Mask present) {
  Mask needed = step.warp.live;
  if (instruction.company == Instruction::Company::Members) {
    Mask named = 0;
    for (int lane : Lanes{step.lanes}) {
      auto members = Mask(step[instruction.members][lane]);
      if (!(members & bit(lane)))
        step.fail(lane, text("this thread is not in its own member mask ", hex(members)));
      named |= members;
    }
    needed &= named;
  } else if (present != step.lanes) {
    step.fail(text("the warp diverges at an aligned instruction: the guard is false in lanes ",
                   hex(present & ~step.lanes)));
  } else if (instruction.company == Instruction::Company::WholeWarp && needed != allLanes) {
    step.fail(text("the warp diverges at an aligned instruction: lanes ", hex(~needed),
                   " have exited or never began"));
  }
  if (Mask missing = needed & ~step.lanes) {
    step.wait(step.lanes, [&] {
      step.machine.diverged |= std::ranges::any_of(step.warp.paths, [&](const Path &other) {
        return other.lanes & missing &&
               step.machine.program.instructions[other.pc].company != Instruction::Company::None;
      });
      return text("lanes ", hex(missing), " of its warp");
    });
    return false;
  }
  return true;
}

void branch(Step &step, const Instruction &instruction) {
  if (!instruction.selector)
    return addPath(step.warp, instruction.targets[0], step.lanes);
  for (int lane : Lanes{step.lanes}) {
    auto index = std::uint32_t(step[*instruction.selector][lane]);
    if (index >= instruction.targets.size())
      step.fail(lane, text("there is no branch target ", index));
    addPath(step.warp, instruction.targets[index], bit(lane));
  }
}

/// Shared memory goes away with its block, so nothing may still be using it.
void endBlock(Block &block) {
  for (auto &[address, barrier] : block.mbarriers)
    if (!barrier.inFlight.empty())
      throw Fault(barrier.inFlight[0].report(
          "error: a block exits while this asynchronous copy may still own its shared memory"));
  for (Warp &warp : block.warps) {
    for (auto &[lane, queue] : warp.bulkStores) {
      if (queue.waited < queue.issued)
        throw Fault(report(block, warp, lane, queue.lastPc,
                           "error: the block exits while this asynchronous store may still own its "
                           "shared memory"));
      queue.finish(queue.issued);
    }
  }
}

void exitLanes(Step &step) {
  Warp &warp = step.warp;
  warp.live &= ~step.lanes;
  ++step.machine.progress;
  for (Path &path : warp.paths)
    path.waiting = false;
  if (warp.live)
    return;
  step.block.liveWarps &= ~bit(warp.index);
  step.block.settleBarriers();
  step.block.cluster.settleBarrier();
  if (!step.block.liveWarps)
    endBlock(step.block);
}

/// Whether the warp is just as it was at the end of its last turn, and so is everything it can see.
bool spins(const Machine &machine, Warp &warp, std::uint32_t pc) {
  std::uint64_t hash = machine.progress << 32 ^ pc;
  for (const Row &row : warp.registers)
    for (std::uint64_t value : row)
      hash = (std::rotl(hash, 23) ^ value) * 0x9e3779b97f4a7c15;
  return std::exchange(warp.fingerprint, hash) == hash;
}

} // namespace

bool runWarp(Block &block, Warp &warp, int turn) {
  Machine &machine = block.cluster.machine;
  const std::vector<Instruction> &code = machine.program.instructions;
  const std::uint64_t progressBefore = machine.progress;
  bool advanced = false;
  for (Path &path : warp.paths)
    path.waiting = false;

  while (true) {
    auto chosen = std::ranges::min_element(warp.paths, {}, [&](const Path &path) {
      return std::pair(path.waiting, code[path.pc].rank);
    });
    if (chosen == warp.paths.end() || chosen->waiting)
      return advanced;
    Path path = *chosen;
    warp.paths.erase(chosen);

    const Instruction &instruction = code[path.pc];
    Step step{machine, block, warp, path.pc, path.lanes};
    if (instruction.guard)
      step.lanes = step.where(*instruction.guard);
    Mask onward = path.lanes & ~step.lanes;
    bool collective = instruction.company != Instruction::Company::None;

    if (step.lanes && instruction.exits) {
      exitLanes(step);
    } else if (step.lanes && !instruction.targets.empty()) {
      branch(step, instruction);
    } else if (step.lanes && (!collective || hasCompany(step, instruction, path.lanes))) {
      if (machine.program.usesWgmma)
        checkProductRegisters(step, instruction);
      instruction.action(step);
      if (collective && step.lanes == warp.live)
        warp.knowledge.converge();
      onward |= step.lanes & ~step.waiting;
    }
    addPath(warp, path.pc, step.waiting, true);
    addPath(warp, path.pc + 1, onward);
    if (step.waiting == path.lanes)
      continue;
    advanced = true;
    ++machine.counters.instructions;

    // Turns end only at the foot of a loop, so that a loop that polls memory always ends its turn
    // in the same state.
    bool loops = step.lanes && !instruction.targets.empty() &&
                 (instruction.selector || code[instruction.targets[0]].rank <= instruction.rank);
    if (!loops || --turn > 0)
      continue;
    if (machine.progress != progressBefore || !spins(machine, warp, path.pc))
      return true;
    step.wait(step.lanes, [] { return text("memory to change, in a loop that changes nothing"); });
    for (Path &other : warp.paths)
      other.waiting |= (other.lanes & step.lanes) != 0;
    advanced = false;
  }
}

} // namespace tilec::sim
