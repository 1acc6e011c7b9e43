//===- Workspace.cpp - Where a call's temporaries lie ---------------------===//
//
// The largest block goes first, and each takes the lowest gap that it fits.
//
//===----------------------------------------------------------------------===//
#include "runtime/core/Workspace.h"

#include <algorithm>

namespace tilec::core {

std::size_t layOut(std::vector<Block> &blocks) {
  constexpr std::size_t alignment = 256;
  std::vector<Block *> bySize, byOffset;
  for (Block &block : blocks)
    if (block.bytes > 0)
      bySize.push_back(&block);
  std::ranges::sort(bySize, std::greater(),
                    [](Block *each) { return std::pair(each->bytes, -each->first); });
  std::size_t total = 0;
  for (Block *block : bySize) {
    block->offset = 0;
    for (const Block *other : byOffset) {
      if (block->offset + block->bytes <= other->offset)
        break;
      std::size_t end = (other->offset + other->bytes + alignment - 1) / alignment * alignment;
      if (other->first <= block->last && block->first <= other->last)
        block->offset = std::max(block->offset, end);
    }
    byOffset.insert(std::ranges::upper_bound(byOffset, block->offset, {}, &Block::offset), block);
    total = std::max(total, block->offset + block->bytes);
  }
  return total;
}

} // namespace tilec::core
