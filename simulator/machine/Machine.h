//===- Machine.h - The state of a launch: its clusters, blocks and warps --===//
#pragma once

#include "simulator/Fault.h"
#include "simulator/Simulator.h"
#include "simulator/machine/GlobalMemory.h"
#include "simulator/ptx/Program.h"

namespace tilec::sim {

using Extents = std::array<std::uint32_t, 3>;
inline std::uint64_t volume(const Extents &e) { return std::uint64_t(e[0]) * e[1] * e[2]; }
inline Extents coordinates(std::uint64_t index, const Extents &e) {
  return {std::uint32_t(index % e[0]), std::uint32_t(index / e[0] % e[1]),
          std::uint32_t(index / e[0] / e[1])};
}

/// Asynchronous operations that are committed in groups, and finish in order when waited for.
/// They are numbered from 1, and an operation's number is its agent's time.
struct Queue {
  /// How many groups and unfinished operations are remembered.
  static constexpr size_t depth = 1024;

  Agent agent = 0;
  Agent writer = 0; ///< Of a store, in global memory, which it reaches after leaving shared memory.
  Time issued = 0, waited = 0;
  std::uint32_t lastPc = 0;
  std::deque<Time> groups;
  std::deque<std::function<void()>> effects; ///< Of the operations up to `issued`.

  void issue(std::uint32_t pc, std::function<void()> effect = nullptr);
  void commit();
  /// The last operation that is not in the `pending` latest groups.
  Time before(size_t pending) const {
    return pending < groups.size() ? groups[groups.size() - 1 - pending] : 0;
  }
  void finish(Time last);
};

/// Lanes of a warp that are at the same instruction.
struct Path {
  std::uint32_t pc;
  Mask lanes;
  bool waiting = false;
};

/// What `wgmma` has to do with a register.
struct RegisterState {
  Time ownedUntil = 0; ///< The last `wgmma` that uses it.
  std::uint32_t ownerPc = 0;
  bool accumulator = false;
  std::uint32_t touchedAtFence = 0; ///< How many fences came before its last ordinary access.
};

struct Warp {
  Warp(int index, int indexInCluster)
      : index(index), indexInCluster(indexInCluster),
        knowledge(indexInCluster * Knowledge::agents) {}

  int index, indexInCluster;
  Mask live = 0;
  std::vector<Path> paths;
  std::vector<Row> registers;
  std::vector<std::byte> local; ///< Of each lane in turn.
  Mask carry = 0;

  Knowledge knowledge;
  Clock fenced; ///< What its memory fences have released, for a relaxed arrival to publish.
  /// In global memory, a relaxed write releases what the last fence did, and the next fence
  /// acquires what relaxed reads have found.
  Published published, observed;
  Mask afterPrevious = 0; ///< Lanes that have waited for the stream's previous kernel.
  enum { Outside, Arrived, Released } atBarrier = Outside;
  std::uint32_t barrierVotes = 0, barrierVoters = 0;
  std::optional<std::uint32_t> clusterPhase; ///< In which it arrived, until it has waited.
  Mask impatient = 0;                        ///< Lanes whose next mbarrier wait times out.
  std::uint64_t fingerprint = 0;             ///< Of its state when it last used up its turn.

  std::map<int, Queue> copies, bulkStores; ///< By lane.
  Queue products;
  std::uint32_t productFences = 0;
  std::vector<RegisterState> registerStates;
  int registerLimit = 0;
};

struct NamedBarrier {
  std::uint32_t expected = 0;    ///< In threads. 0 stands for all that have not exited.
  Mask arrived = 0, waiting = 0; ///< A bit for each warp.
  std::uint32_t votes = 0, voters = 0;
  Clock clock;
};

struct Mbarrier {
  Agent agent = 0;
  std::int64_t expected = 0, pending = 0, bytes = 0;
  std::uint32_t phase = 0;
  Time landed = 0; ///< How many copies have signalled it.
  Clock current, completed;
  bool initFenced = false; ///< A `fence.mbarrier_init` has shown it to the asynchronous proxy.
  bool wanted = false;     ///< Some thread has just failed to pass it.

  struct Copy {
    std::function<void()> land;
    std::function<std::string(std::string_view)> report;
  };
  std::vector<Copy> inFlight;

  /// Starts the next phase if nothing more is expected in this one.
  void settle();
};

struct Cluster;
struct Machine;

struct Block {
  Block(Cluster &cluster, int rank, Extents id);

  /// Completes the barriers that no longer wait for any warp.
  void settleBarriers();

  Cluster &cluster;
  int rank;
  Extents id;
  std::deque<Warp> warps;
  Mask liveWarps = 0;
  SharedMemory shared;
  std::array<NamedBarrier, 16> barriers;
  std::map<std::uint32_t, Mbarrier> mbarriers; ///< By address.
  int spareRegisters = 0;                      ///< In the pool of `setmaxnreg`, for one lane.
};

struct Cluster {
  Cluster(Machine &machine, std::uint64_t index);

  Agent newAgent() { return agents++; }
  void settleBarrier();

  Machine &machine;
  std::uint64_t index;
  std::deque<Block> blocks;
  Agent agents = 0;
  std::uint32_t barrierPhase = 0;
  Clock barrierCurrent, barrierCompleted;
};

struct Machine {
  const Program &program;
  const driver::Launch &launch;
  Counters &counters;
  std::string &output;
  std::vector<std::byte> parameters;
  std::vector<driver::Region> regions;
  GlobalMemory global;
  int registersPerThread, multiprocessors;
  std::uint64_t mostInstructions = UINT64_MAX; ///< After which the launch is given up.
  /// Counts the events that another thread could see. Without one, a stalled launch is deadlocked.
  std::uint64_t progress = 0;
  /// While this is set, whoever waits adds the reason to it.
  std::string *explanation = nullptr;
  bool diverged = false; ///< A warp's lanes were found waiting for each other.
};

Extents blockId(const driver::Launch &launch, std::uint64_t cluster, int rank);

/// `FILE:LINE:COLUMN: message`, and a line that names the instruction, the block and the thread.
std::string report(const Machine &machine, const Extents &block, int thread, std::uint32_t pc,
                   std::string_view message);
std::string report(const Block &block, const Warp &warp, int lane, std::uint32_t pc,
                   std::string_view message);

/// One instruction, as some lanes of a warp execute it.
struct Step {
  Machine &machine;
  Block &block;
  Warp &warp;
  std::uint32_t pc;
  Mask lanes;
  Mask waiting = 0; ///< The lanes that must try again later.

  const Row &operator[](Register row) const { return warp.registers[row]; }
  std::uint64_t &at(Register row, int lane) { return warp.registers[row][lane]; }
  /// Sets a register to `value(lane)` in the active lanes, once it has all the values.
  template <typename Value>
  void set(Register row, Value value) {
    Row result;
    if (lanes == allLanes) {
      for (int lane = 0; lane < 32; ++lane)
        result[lane] = value(lane);
    } else {
      result = warp.registers[row];
      for (int lane : Lanes{lanes})
        result[lane] = value(lane);
    }
    warp.registers[row] = result;
  }
  /// The active lanes in which a predicate holds.
  Mask where(Condition condition) const;
  /// The value of a register that all active lanes must agree on.
  std::uint64_t uniform(Register row, Type type, std::string_view what) const;

  template <typename Reason>
  void wait(Mask these, Reason reason) {
    waiting |= these;
    if (machine.explanation)
      *machine.explanation +=
          "\n" + report(block, warp, firstLane(these), pc, "note: waits for " + reason());
  }
  /// An access by these lanes, now.
  MemoryAccess access(Mask these, Use use) const {
    return {.agent = warp.knowledge.first,
            .lanes = these,
            .time = warp.knowledge.now,
            .pc = pc,
            .warp = std::uint16_t(warp.indexInCluster),
            .use = use};
  }
  /// An access that a lane starts and `agent` carries out.
  MemoryAccess backgroundAccess(int lane, Use use, Agent agent, Time time, bool asyncProxy) const {
    return {.agent = agent - lane,
            .lanes = bit(lane),
            .time = time,
            .pc = pc,
            .warp = std::uint16_t(warp.indexInCluster),
            .use = use,
            .background = true,
            .asyncProxy = asyncProxy};
  }
  [[noreturn]] void fail(int lane, std::string_view what, std::string_view note = "") const;
  [[noreturn]] void fail(std::string_view what) const { fail(firstLane(lanes), what); }
};

/// Runs a warp until it waits, exits or has taken `turn` branches. Returns whether it advanced.
bool runWarp(Block &block, Warp &warp, int turn);

/// Runs every block of the launch.
void runGrid(Machine &machine, const Options &options);

/// Reports an ordinary instruction that touches a register that a `wgmma` owns.
void checkProductRegisters(Step &step, const Instruction &instruction);

} // namespace tilec::sim
