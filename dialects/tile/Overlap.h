//===- Overlap.h - What a kernel may do while earlier ones still run ------===//
//
// A func's first kernel waits for all earlier work before it lets the next one start.
// From then on nothing writes the arguments that the func only reads, such as weights,
// so later kernels may read those without waiting.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "llvm/ADT/StringRef.h"

namespace tilec::tile {

/// On a kernel that fusion derives. The launcher tells it its `manifest::LaunchOrder`.
constexpr llvm::StringLiteral derivedName = "tile.derived";
/// On a kernel that comes after another of its func, if its step has a product or all are short.
constexpr llvm::StringLiteral followsName = "tile.follows";
/// On each argument of such a kernel that no kernel of the func writes.
constexpr llvm::StringLiteral settledName = "tile.settled";

} // namespace tilec::tile
