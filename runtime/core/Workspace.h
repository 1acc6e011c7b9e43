//===- Workspace.h - Where a call's temporaries lie -----------------------===//
#pragma once

#include <cstddef>
#include <vector>

namespace tilec::core {

/// A temporary's memory, which is in use from launch `first` to launch `last`.
struct Block {
  std::size_t bytes = 0;
  int first = 0, last = 0;
  std::size_t offset = 0;
};

/// Gives each block an offset, a multiple of 256, at which it meets no other that is in use at the
/// same time. Returns the bytes that they span.
std::size_t layOut(std::vector<Block> &blocks);

} // namespace tilec::core
