//===- Transfer.h - What one tile of an access takes ----------------------===//
#pragma once

#include "fusion/schedule/Workload.h"

namespace tilec::fusion {

struct Transfer {
  Transfer(const Workload::Access &access, const Schedule &schedule, Measure &measure);

  int64_t elements;     ///< With padding.
  int64_t vector = 1;   ///< The elements that one instruction moves.
  double runBytes = 0;  ///< Of each stretch of adjoining memory.
  double cacheBytes;    ///< Whole sectors, and a little for each request.
  bool hasGaps = false; ///< Whether it takes only some of the elements in its sectors.
  /// Whether its vectors lie along the innermost axis of a side of the product, as buffers need.
  bool fillsBuffers = false;
  bool isRectangle = true; ///< Whether it is a window of at most two axes.
  /// How many instructions TMA would take, or 0 if it cannot, and how many rows those have in all.
  double boxes = 0, boxRows = 0;
};

} // namespace tilec::fusion
