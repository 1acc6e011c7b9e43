//===- Partition.h - Divides a func into kernels --------------------------===//
#pragma once

#include "fusion/Formula.h"
#include "fusion/partition/Body.h"

namespace tilec::fusion {

/// A kernel to derive, or else a launch of one of the user's.
struct Part {
  Formula formula;
  std::optional<manifest::Launch> launch;
  llvm::SetVector<mlir::Operation *> ops; ///< What it does of the func. The first is a root.
};

/// Decides what `body` materialises, and gives its parts in the order in which they run.
std::vector<Part> partition(Body &body);

/// Passes each launch the views that were only copied for it to read.
void dropCopies(const Body &body, std::vector<Part> &parts);

} // namespace tilec::fusion
