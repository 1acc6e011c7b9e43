//===- Machine.h - Turns ops into steps that run on the host --------------===//
//
// Each value gets its own cells once, and each op becomes a closure over the
// cells of its operands and its result. Running a program then looks nothing up.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/tile/TileDialect.h"
#include "interpreter/Cell.h"
#include "interpreter/Interpreter.h"
#include "support/Interrupt.h"

#include <array>
#include <deque>
#include <functional>

namespace tilec::interpreter {

constexpr std::size_t maxCells = std::size_t{1} << 28;

using Cells = std::span<Cell>;
/// Throws an `Error`. Empty for an op that its maker does not know.
using Step = std::function<void()>;

class Rounds;

class Machine {
public:
  Machine(std::span<const Argument> arguments, const Printer &printer, const Launcher &launcher)
      : arguments(arguments), printer(printer), launcher(launcher) {}

  /// The elements of a scalar or a tile, in row-major order.
  Cells cells(mlir::Value value);
  /// The ops of `block`, without its terminator.
  Step compile(mlir::Block &block);
  Step compile(mlir::Operation *op);

  std::span<const Argument> arguments;
  const Printer &printer;
  const Launcher &launcher;
  std::array<Cell, 3> program{}, grid{1, 1, 1};
  /// A round of a `tile.parallel` has a machine of its own, with the values around it in `outer`.
  Machine *outer = nullptr;
  Rounds *rounds = nullptr;

private:
  Step compileControlFlow(mlir::Operation *op);
  /// Assigns all at once, so that a loop may swap its variables.
  Step copy(mlir::ValueRange from, mlir::ValueRange to);

  llvm::DenseMap<mlir::Value, Cells> values;
  std::deque<std::vector<Cell>> storage;
  std::size_t totalCells = 0;
};

Step compileElementwise(Machine &machine, mlir::Operation *op);
Step compileTileOp(Machine &machine, mlir::Operation *op);
Step compileAccess(Machine &machine, mlir::Operation *op);
Step compileDebugOp(Machine &machine, mlir::Operation *op);
Step compileParallel(Machine &machine, mlir::Operation *op);

inline void stopIfInterrupted() {
  if (isInterrupted())
    throw Error(checkInterrupt().error());
}

/// Reports IR that the frontend should never have emitted.
[[noreturn]] void reject(mlir::Operation *op, const std::string &problem);

/// For each element of a tile of `shape`, in order, the sum of its coordinates times `strides`.
std::vector<std::int64_t> offsets(llvm::ArrayRef<std::int64_t> shape,
                                  llvm::ArrayRef<std::int64_t> strides);
/// Each element's coordinate along `axis`.
std::vector<std::int64_t> coordinates(llvm::ArrayRef<std::int64_t> shape, int axis);
/// How far each axis of the result moves in the source.
llvm::SmallVector<std::int64_t> stridesOf(tile::BroadcastOp op);

} // namespace tilec::interpreter
