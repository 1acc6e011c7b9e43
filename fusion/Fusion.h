//===- Fusion.h - From a `func` to a plan of kernels ----------------------===//
#pragma once

#include "dialects/tile/Entries.h"
#include "support/Expected.h"
#include "target/Target.h"

namespace tilec::fusion {

/// A call that a plan should be fast for. A plan is right at every size, whatever its sample.
struct Sample {
  std::vector<std::int64_t> dimensions;
  std::vector<manifest::Scalar> arguments; ///< One for each argument; a tensor's is not read.
  /// For each argument, its axes from the longest stride to the shortest. Empty means as declared.
  std::vector<std::vector<int>> orders;
  /// The arguments that have no gaps in that order, in every call of the plan. It may rely on that.
  std::vector<int> dense;
  /// For each condition in the arguments' shapes, whether it holds in every call, or in none.
  std::vector<int> truths;
};

/// What a plan is for.
struct Purpose {
  std::optional<Sample> sample; ///< Without one, it is for usual sizes.
  bool spreads = true;          ///< Whether it should also be fast at sizes far from those.
  bool describes = false;       ///< Whether the texts of `Planned` are wanted.
  bool ranks = false;           ///< Whether `schedules` is, which takes a far wider search.
  std::optional<Sample> call;   ///< The explanation shows just the candidates that this takes.
};

struct Planned {
  manifest::LaunchPlan plan; ///< Its temporaries start with those of the func.
  /// What the plan launches, in the func's context. Each has a name of its own, which is ASCII
  /// letters, digits and underscores unless the user's names are not.
  std::vector<tile::EntryModule> kernels;
  std::string explanation;              ///< What `tilec explain` prints.
  std::string terms, groups, schedules; ///< What `tilec --emit` prints for each.
};

/// Derives the kernels of the `tile.func` in `module`, which is left as it was.
Expected<Planned> plan(mlir::ModuleOp module, const sm::Target &target, const Purpose &purpose);

} // namespace tilec::fusion
