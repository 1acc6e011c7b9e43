//===- Func.h - What the frontend knows of a `func` beside its IR ---------===//
//
// A func's IR is one straight block of the ops that a kernel has, on whole
// tensors, whose extents may be known only at launch. It reads and writes
// memory in order, as one program would, and `tile.launch` runs a kernel
// between two of its ops. The funcs that it calls are inlined.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "manifest/LaunchPlan.h"

namespace tilec::frontend {

struct Instance;

/// An extent that is known only at launch. Equal polynomials are one extent.
struct NamedExtent {
  manifest::Expr value; ///< A negative one counts as 0.
  std::string text;     ///< For messages: `N - 1`.
};

struct Func {
  /// What each argument of the IR's block is: a `View` for a pointer, and an `Expr` for a scalar.
  std::vector<manifest::Operand> inputs;
  /// Where `tile::shapeOf` gives a negative `n`, the extent is `extents[-1 - n]`.
  std::vector<NamedExtent> extents;
  std::vector<manifest::Temporary> temporaries;
  /// What `tile.launch` refers to. Each read-only tensor operand is the whole of a temporary that
  /// one `tile.store` has just filled, and that nothing else uses; planning drops needless copies.
  /// But one that is the very same view as a written operand is passed as it is, and so is a view
  /// of a read-only argument.
  std::vector<manifest::Launch> launches;
  std::vector<Instance> kernels; ///< What `launches` refer to, in the same context.
};

} // namespace tilec::frontend
