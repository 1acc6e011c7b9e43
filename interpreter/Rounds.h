//===- Rounds.h - Finds the rounds of a loop that race --------------------===//
#pragma once

#include "interpreter/Machine.h"

#include <unordered_map>

namespace tilec::interpreter {

class Rounds {
public:
  enum class Use { Read, Write, Atomic };

  Rounds(Machine &machine, tile::ParallelOp loop);

  /// Notes that the current round has `op` use an element. Throws if that races with another.
  void touch(mlir::Operation *op, const std::byte *address, Use use);

  std::int64_t current = 0;

private:
  /// Those of the tensors that the loop writes.
  std::vector<std::pair<const std::byte *, const std::byte *>> spans;
  /// For each use, the first round that has made it, plus one.
  std::unordered_map<const std::byte *, std::array<std::int64_t, 3>> touched;
};

} // namespace tilec::interpreter
