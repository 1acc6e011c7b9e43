//===- Machine.cpp - The state of a launch: its clusters, blocks and warps -===//
#include "simulator/machine/Machine.h"

namespace tilec::sim {

void Queue::issue(std::uint32_t pc, std::function<void()> effect) {
  ++issued;
  lastPc = pc;
  if (effect)
    effects.push_back(std::move(effect));
  if (effects.size() > depth)
    finish(issued - depth);
}

void Queue::commit() {
  groups.push_back(issued);
  if (groups.size() > depth)
    groups.pop_front();
}

void Queue::finish(Time last) {
  for (; !effects.empty() && issued - effects.size() < last; effects.pop_front())
    effects.front()();
}

void Mbarrier::settle() {
  if (pending != 0 || bytes != 0)
    return;
  ++phase;
  pending = expected;
  completed = current;
}

Block::Block(Cluster &cluster, int rank, Extents id)
    : cluster(cluster), rank(rank), id(id),
      shared(cluster.machine.program.dynamicSharedStart + cluster.machine.launch.sharedBytes) {
  const Program &program = cluster.machine.program;
  int threads = int(volume(cluster.machine.launch.block)), count = (threads + 31) / 32;
  Row unset; // A NaN in every format, and an address in no space.
  unset.fill(~0ULL);
  for (int index = 0; index < count; ++index) {
    Warp &warp = warps.emplace_back(index, rank * count + index);
    liveWarps |= bit(index);
    warp.live = allLanes >> std::max(0, 32 * (index + 1) - threads);
    warp.paths = {{0, warp.live}};
    warp.local.assign(size_t(program.localBytes) * 32, std::byte(0xff));
    warp.registers.assign(program.registerNames.size(), unset);
    for (auto [value, row] : program.constants)
      warp.registers[row].fill(value);
    for (const auto &[row, value] : program.specials)
      for (int lane = 0; lane < 32; ++lane)
        warp.registers[row][lane] = value(*this, warp, lane);
    warp.registerLimit = cluster.machine.registersPerThread;
    if (program.usesWgmma) {
      warp.registerStates.resize(program.registerNames.size());
      warp.products.agent = cluster.newAgent();
    }
  }
}

void Block::settleBarriers() {
  for (NamedBarrier &barrier : barriers) {
    if (!barrier.arrived ||
        (barrier.expected ? 32U * std::popcount(barrier.arrived) < barrier.expected
                          : (liveWarps & ~barrier.arrived) != 0))
      continue;
    for (int index : Lanes{barrier.waiting}) {
      Warp &warp = warps[index];
      warp.knowledge.views = {{allLanes, barrier.clock}};
      warp.atBarrier = Warp::Released;
      warp.barrierVotes = barrier.votes;
      warp.barrierVoters = barrier.voters;
    }
    barrier = {};
  }
}

Extents blockId(const driver::Launch &launch, std::uint64_t cluster, int rank) {
  const Extents &grid = launch.grid, &size = launch.cluster;
  Extents outer = coordinates(cluster, {grid[0] / size[0], grid[1] / size[1], grid[2] / size[2]});
  Extents id = coordinates(rank, size);
  for (int axis = 0; axis < 3; ++axis)
    id[axis] += outer[axis] * size[axis];
  return id;
}

Cluster::Cluster(Machine &machine, std::uint64_t index) : machine(machine), index(index) {
  const driver::Launch &launch = machine.launch;
  agents = volume(launch.cluster) * ((volume(launch.block) + 31) / 32) * Knowledge::agents;
  for (int rank = 0; rank < int(volume(launch.cluster)); ++rank)
    blocks.emplace_back(*this, rank, blockId(launch, index, rank));
}

void Cluster::settleBarrier() {
  for (const Block &block : blocks)
    for (const Warp &warp : block.warps)
      if (warp.live && warp.clusterPhase != barrierPhase)
        return;
  ++barrierPhase;
  barrierCompleted = barrierCurrent;
}

std::string report(const Machine &machine, const Extents &block, int thread, std::uint32_t pc,
                   std::string_view message) {
  const Instruction &instruction = machine.program.instructions[pc];
  auto triple = [](const Extents &e) { return text("(", e[0], ", ", e[1], ", ", e[2], ")"); };
  std::string source;
  auto file = machine.program.files.find(instruction.source.file);
  if (file != machine.program.files.end() && instruction.source.line)
    source = text(file->second, ":", instruction.source.line, ":", instruction.source.column, ": ");
  return text(source, message, "\n  at PTX line ", instruction.line, " (`", instruction.opcode,
              "`) of `", machine.program.name, "`, block ", triple(block), ", thread ",
              triple(coordinates(thread, machine.launch.block)));
}

std::string report(const Block &block, const Warp &warp, int lane, std::uint32_t pc,
                   std::string_view message) {
  return report(block.cluster.machine, block.id, warp.index * 32 + lane, pc, message);
}

Mask Step::where(Condition condition) const {
  const Row &values = (*this)[condition.row];
  Mask set = 0;
  for (int lane = 0; lane < 32; ++lane)
    set |= Mask(values[lane] & 1) << lane;
  return (condition.negated ? ~set : set) & lanes;
}

std::uint64_t Step::uniform(Register row, Type type, std::string_view what) const {
  std::uint64_t value = type.extend((*this)[row][firstLane(lanes)]);
  for (int lane : Lanes{lanes})
    if (type.extend((*this)[row][lane]) != value)
      fail(lane, text("the lanes of a warp disagree on ", what));
  return value;
}

void Step::fail(int lane, std::string_view what, std::string_view note) const {
  throw Fault(
      text(report(block, warp, lane, pc, text("error: ", what)), note.empty() ? "" : "\n", note));
}

} // namespace tilec::sim
