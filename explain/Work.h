//===- Work.h - Counts a launch's arithmetic without doing it -------------===//
#pragma once

#include "explain/report/Work.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <array>
#include <span>

namespace tilec::explain {

/// Adds one launch to `work`. `kernel` is at the stage `fused`, and `arguments` has the bits of
/// each of its arguments, of which only the integers matter.
void countWork(mlir::func::FuncOp kernel, std::span<const std::uint64_t> arguments,
               std::array<std::int64_t, 3> grid, report::Work &work);

} // namespace tilec::explain
