//===- Thread.h - One thread's view of a kernel, while it is lowered ------===//
//
// Lowering writes the program of a single thread. A tile becomes the list of
// that thread's registers, in its layout's order, and a buffer its address.
// Each family of ops has a file of `lower` functions, declared at the bottom.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "codegen/lower/Builder.h"
#include "dialects/sm/SmDialect.h"
#include "manifest/Kernel.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec::codegen {

using Ints = llvm::SmallVector<Int>;
/// Registers whose elements adjoin, and so move in one instruction.
using Run = llvm::SmallVector<int64_t, 8>;

/// A layout with the shape of its tile. A scalar is a tile of no axes that all threads copy.
struct Placement {
  Placement(sm::Layout layout, llvm::ArrayRef<int64_t> shape)
      : layout(std::move(layout)), shape(shape) {}
  static Placement of(mlir::Type type, int numWarps);

  int64_t numRegisters() const { return layout.numRegisters(); }
  /// How far register `index` lies from the thread's first element.
  sm::Coordinates offsetOf(int64_t index) const {
    return sm::coordinatesOf(layout.registers, index, shape.size());
  }
  bool isPadded(int axis) const { return layout.covered(axis) > shape[axis]; }
  /// All the registers, in runs of `width` along `axis`.
  llvm::SmallVector<Run> runs(int axis, int64_t width) const;

  sm::Layout layout;
  sm::Coordinates shape;
};

class Thread {
public:
  /// Lowers into `entry`, which gains an argument for each of `record`'s parameters.
  Thread(mlir::func::FuncOp kernel, mlir::Block *entry, mlir::Value sharedMemory,
         manifest::Kernel &record);

  /// Lowers the ops of `block`, and returns the registers of its terminator's operands.
  Values lower(llvm::iterator_range<mlir::Block::iterator> block);
  /// Whether every op had a lowering.
  bool succeeded() const { return !failed; }

  /// The registers of `value`; none if it is null.
  Values get(mlir::Value value);
  /// The registers in which `values` pass `through` an op, with narrow elements packed.
  Values getAll(mlir::ValueRange values, mlir::Operation *through);
  Int integer(mlir::Value scalar) { return b.wrap(get(scalar)[0]); }
  void set(mlir::Value value, Values registers) { lowered[value] = std::move(registers); }
  /// Shares such `registers` out among `values`.
  void setAll(mlir::ValueRange values, mlir::ValueRange registers, mlir::Operation *through);

  Placement placementOf(mlir::Value value) const {
    return Placement::of(value.getType(), numWarps);
  }
  /// The coordinates of this thread's first element, and the part of them that its warp gives.
  Ints originIn(const Placement &placement);
  Ints warpOriginIn(const Placement &placement);
  /// Whether this thread holds the first copy of its elements, and so is the one to store them.
  Int ownsElements(const Placement &placement);

  mlir::Value parameter(const manifest::Parameter &wanted, mlir::Type type);

  Builder b;
  const int numWarps; ///< That hold tiles.
  Int id, lane, warp, sharedBase;
  mlir::Value copiedBytes; ///< The address of the producer's count of them.
  int numStrings = 0;
  /// What an `sm.wgmma` leaves to its wait.
  struct InFlight {
    Values operands; ///< The registers that it still reads.
    Values piece;    ///< If it promotes its sums: the last of them, yet to be added at `places`.
    Run places;
  };
  llvm::DenseMap<mlir::Value, InFlight> inFlight;
  /// The variables of the cursor that rings share, by its block and their stages; and by its first
  /// variable, what it holds in that block, once it has been read.
  llvm::DenseMap<std::pair<mlir::Block *, uint64_t>, Values> sharedCursors;
  llvm::DenseMap<mlir::Value, Ints> cursorsInBlock;

private:
  void lower(mlir::Operation *op);
  bool lowerControlFlow(mlir::Operation *op);
  llvm::SmallVector<mlir::Type> registerTypes(mlir::TypeRange types,
                                              mlir::Operation *through) const;
  mlir::Value argument(mlir::BlockArgument argument);
  Ints spell(llvm::ArrayRef<sm::Digit> digits, Int number, size_t rank);

  mlir::func::FuncOp kernel;
  mlir::Block *entry;
  manifest::Kernel &record;
  llvm::DenseMap<mlir::Value, Values> lowered;
  bool failed = false;
};

/// Each of these lowers `op` if it is of its family, and says whether it was.
bool lowerArithmetic(Thread &thread, mlir::Operation *op);
bool lowerShapes(Thread &thread, mlir::Operation *op);
bool lowerReductions(Thread &thread, mlir::Operation *op);
bool lowerScans(Thread &thread, mlir::Operation *op);
bool lowerGlobalMemory(Thread &thread, mlir::Operation *op);
bool lowerAtomics(Thread &thread, mlir::Operation *op);
bool lowerDebugging(Thread &thread, mlir::Operation *op);
bool lowerSharedMemory(Thread &thread, mlir::Operation *op);
bool lowerProducts(Thread &thread, mlir::Operation *op);
bool lowerChannels(Thread &thread, mlir::Operation *op);
bool lowerSends(Thread &thread, mlir::Operation *op);

} // namespace tilec::codegen
