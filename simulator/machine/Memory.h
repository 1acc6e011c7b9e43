//===- Memory.h - Finds, checks and counts the accesses of an instruction -===//
#pragma once

#include "simulator/isa/Decoder.h"
#include "simulator/machine/Machine.h"

namespace tilec::sim {

/// A shared address of another block holds that block's rank, plus one, from this bit up.
inline constexpr int rankShift = 24;

struct Place {
  Space space;
  std::byte *data;
  Block *block = nullptr;    ///< That owns it, if it is shared.
  std::uint32_t address = 0; ///< In that block.
  bool writable = false;     ///< It is global, and the kernel may write there.
};
using Places = std::array<Place, 32>;

inline std::uint64_t addressIn(const Step &step, const AddressOperand &operand, int lane) {
  return (step[operand.base][lane] + operand.offset) & operand.mask;
}

/// Reports bytes that are misaligned, or outside what the kernel may use in that way.
Place locate(const Step &step, int lane, Space space, std::uint64_t address, std::uint64_t bytes,
             int alignment, Use use);
Place locate(const Step &step, int lane, const AddressOperand &operand, std::uint64_t bytes,
             int alignment, Use use);
/// As `locate`, for what must be in shared memory.
Place locateShared(const Step &step, int lane, const AddressOperand &operand, std::uint64_t bytes,
                   int alignment);
/// The same shared address in the block of another rank.
Place inBlock(const Step &step, int lane, const Place &place, std::uint64_t rank);

/// An ordinary access of `bytes` by each of `lanes`: locates and counts it, and looks for races in
/// shared memory.
Places accessMemory(Step &step, Mask lanes, const AddressOperand &operand, int bytes, Use use);

/// Counts a warp's accesses to global memory, given as ranges of addresses.
void countGlobal(Counters &counters, std::span<std::pair<std::uint64_t, std::uint64_t>> ranges,
                 Use use);

void countShared(Counters &counters, const Row &addresses, Mask lanes, int bytes);

Queue &queueOf(Step &step, std::map<int, Queue> &queues, int lane);

/// The mbarrier there, which these lanes must know to be initialised.
Mbarrier &mbarrierAt(const Step &step, Mask lanes, const Place &place);

/// Part of an asynchronous copy, in one 16-byte chunk of shared memory.
struct Piece {
  std::uint32_t address;
  int bytes;
  std::byte *global; ///< The other side, of which only `present` bytes exist. Loads add zeros.
  int present;
};

/// What a lane knows and has done, as it starts a copy. Null if the kernel cannot write to the
/// global memory of any piece, so that no race is possible there.
std::shared_ptr<const Clock> clockAtStart(Step &step, int lane, const std::vector<Piece> &pieces);

/// Starts a write to the shared memory that `barrier` is in, which will signal it with its size.
/// `keep` holds the source, if that is not global memory.
void startCopy(Step &step, int lane, const Place &barrier, std::vector<Piece> pieces,
               bool asyncProxy, const std::shared_ptr<void> &keep = nullptr);

/// Moves the 16-byte chunks of each 128-byte line, by the line's number, within `span` bytes.
inline std::uint32_t swizzled(std::uint32_t address, std::uint32_t span) {
  return span ? address ^ (address >> 7 & (span / 16 - 1)) << 4 : address;
}

} // namespace tilec::sim
