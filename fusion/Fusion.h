//===- Fusion.h - From a `func` to a plan of kernels ----------------------===//
#pragma once

#include "dialects/tile/Entries.h"
#include "support/Expected.h"
#include "target/Target.h"

namespace tilec::fusion {

/// A call that a plan should be fast for. A plan is right for every call, whatever its samples.
struct Sample {
  std::vector<std::int64_t> dimensions;
  std::vector<manifest::Scalar> arguments; ///< One for each argument; a tensor's is not read.
  /// For each argument, its axes from the longest stride to the shortest. Empty means as declared.
  std::vector<std::vector<int>> orders;
};

struct Planned {
  manifest::LaunchPlan plan; ///< Its temporaries start with those of the func.
  /// What the plan launches, in the func's context. Each has a name of its own, which is ASCII
  /// letters, digits and underscores unless the user's names are not.
  std::vector<tile::EntryModule> kernels;
  std::string explanation;              ///< What `tilec explain` prints.
  std::string terms, groups, schedules; ///< What `tilec --emit` prints for each.
};

/// Derives the kernels of the `tile.func` in `module`, which is left as it was. With no samples,
/// it plans for a spread of sizes. The result's texts are filled in only if it `describes`.
Expected<Planned> plan(mlir::ModuleOp module, const sm::Target &target,
                       llvm::ArrayRef<Sample> samples = {}, bool describes = false);

} // namespace tilec::fusion
