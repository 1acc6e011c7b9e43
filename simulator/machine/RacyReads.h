//===- RacyReads.h - Tells the racing reads that matter from the rest -----===//
//
// Reads need no mask, so a right program may read a neighbour's elements while
// the neighbour writes them, and throw them away:
//
//   store(x[i], x[i] + 1, mask=mine)
//
// So a read that races is only noted. When the launch ends, it is undone and
// run again on the same schedule, with those reads spoilt. The race is reported
// if anything then comes out differently.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "simulator/Simulator.h"
#include "simulator/machine/Ordering.h"
#include "simulator/ptx/Program.h"

#include <map>

namespace tilec::sim {

struct Machine;

/// Those of one place in the source.
struct RacyReads {
  /// One agent's read from one aligned chunk of 16 bytes.
  struct Read {
    std::uint64_t cluster, chunk;
    Agent agent;
    Time time;
    std::uint32_t pc;

    auto operator<=>(const Read &) const = default;
  };
  /// No more are noted, which bounds the memory that they take.
  static constexpr std::size_t most = 1 << 18;

  Instruction::Source source;
  std::string report;         ///< Of the first.
  std::map<Read, Mask> bytes; ///< A bit for each that raced.
};

/// Changes those of `data`'s bytes whose bits are set, so that a float stays finite.
void spoil(std::byte *data, Mask bytes);

/// After `machine` has run, reports the first of its racy reads that matter. Memory is left as it
/// was found.
void judgeRacyReads(const Machine &machine, const Options &options);

} // namespace tilec::sim
