//===- Records.h - The manifest's structs, as attributes ------------------===//
//
// A struct is a dictionary with the keys that it has in a module's manifest, and
// leaves out a member that has its default value. So a temporary `f16[N, 64]` is
//
//   {shape = [#tile.expr<dimension(0)>, #tile.expr<64>], type = "f16"}
//
//===----------------------------------------------------------------------===//
#pragma once

#include "manifest/LaunchPlan.h"
#include "manifest/Signature.h"

#include "mlir/IR/BuiltinAttributes.h"

namespace tilec::tile {

/// `warps`, `stages` and `cluster`.
using Hints = std::map<std::string, int>;

/// Converts a `Signature`, `Hints`, an `Extent`, or a vector of extents, temporaries or operands.
template <typename T>
struct Record {
  static mlir::Attribute write(mlir::MLIRContext *context, const T &value);
  /// Nothing, if `attribute` has another form. A null one stands for the default value.
  static std::optional<T> read(mlir::Attribute attribute);
};

} // namespace tilec::tile
