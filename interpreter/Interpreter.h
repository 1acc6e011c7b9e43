//===- Interpreter.h - Runs tile IR on the host ---------------------------===//
//
// The interpreter defines what a program means. It is exact where the language
// allows a GPU to approximate, and it reports what `arith` leaves undefined.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "support/Expected.h"

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace mlir {
class ModuleOp;
class Operation;
template <typename>
class OwningOpRef;
} // namespace mlir

namespace tilec::interpreter {

/// One argument of the kernel. A tensor's extents come from its `tile.view`.
struct Argument {
  std::uint64_t bits = 0;            ///< A scalar in its own type, in the low bits.
  void *data = nullptr;              ///< A tensor's element [0, ...], in host memory.
  std::vector<std::int64_t> strides; ///< A tensor's strides, in elements.
};

/// Takes the text of each `tile.print`, which may be less than a line.
using Printer = std::function<void(std::string_view)>;

/// Runs the kernel of a `tile.launch`.
using Launcher = std::function<Status(mlir::Operation *)>;

/// Runs the one kernel in `module` at each point of `grid`, one program after another with axis 0
/// changing fastest. It only reads a kernel's module, so several threads may run one at once.
///
/// With no `printer`, printed text is dropped. A failed `tile.assert` is an `ErrorCode::Program`:
/// `FILE:LINE:COLUMN: error: assertion failed in program (X, Y, Z): MESSAGE`.
Status run(mlir::ModuleOp module, std::span<const Argument> arguments,
           std::span<const std::int64_t> dimensions, std::span<const std::int64_t> grid,
           const Printer &printer = {}, const Launcher &launcher = {});

/// The `tile.func` in `module` as a kernel that `run` takes, in which the named extent `-1 - i` is
/// `extents[i]`, or 0 if that is negative. It runs as one program: its arguments are the func's
/// `inputs`, it has no dimensions, and its grid is `{1}`. Fails if a tensor is too large to hold.
Expected<mlir::OwningOpRef<mlir::ModuleOp>> withExtents(mlir::ModuleOp module,
                                                        std::span<const std::int64_t> extents);

} // namespace tilec::interpreter
