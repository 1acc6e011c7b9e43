//===- DerivedEntries.h - The entries that `--grad` adds ------------------===//
//
// From `func f(x: T[N]) -> T[M]`, it makes the items
//
//   gradient:  (x: T[N], d_result: T[M]) -> T[N]
//   joint:     (x: T[N], result: out T[M], saved0: out f32[0], ..., d_result: T[M]) -> T[N]
//
// `f_forward` and `f_backward` are both cut from the joint one; see gradient/Pair.h. The
// other is `f_gradient`, which is an ordinary func, and so can be differentiated in its turn.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/Frontend.h"
#include "frontend/syntax/Ast.h"
#include "gradient/Pair.h"

namespace tilec::frontend {

struct DerivedEntry {
  enum class Kind { Forward, Backward, Gradient };

  Kind kind;
  std::string item;      ///< Its name in the file, which no source can spell.
  EntryOutline declared; ///< The item's, with the entry's name.
  int firstResult = 0, results = 0, saved = 0;

  gradient::Joint joint(tile::FuncOp func) const { return {func, firstResult, results, saved}; }
  /// What its callers see.
  EntryOutline outline() const;
};

/// Adds the items for `gradients` to `file`, and gives their entries. `countSaved` is asked about
/// a pair that has no places yet, unless `gradients.saved` knows.
std::vector<DerivedEntry> deriveEntries(File &file, manifest::Gradients &gradients,
                                        llvm::function_ref<int(const DerivedEntry &)> countSaved);

} // namespace tilec::frontend
