//===- Fusion.h - From a `func` to a plan of kernels ----------------------===//
#pragma once

#include "dialects/tile/Entries.h"
#include "support/Expected.h"
#include "target/Target.h"

namespace tilec::fusion {

struct Planned {
  manifest::LaunchPlan plan; ///< Its temporaries start with those of the func.
  /// What the plan launches, in the func's context. Each has a name of its own, which is ASCII
  /// letters, digits and underscores unless the user's names are not.
  std::vector<tile::EntryModule> kernels;
  std::string explanation; ///< What `tilec explain` prints.
};

/// Derives the kernels of the `tile.func` in `module`, which is left as it was.
Expected<Planned> plan(mlir::ModuleOp module, const sm::Target &target);

} // namespace tilec::fusion
