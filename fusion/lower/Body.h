//===- Body.h - A func's ops, and which values go through memory ----------===//
#pragma once

#include "dialects/tile/Entries.h"
#include "fusion/terms/Pool.h"

namespace tilec::fusion {

/// A value that one kernel computes where the func defines it, and that the others read.
struct Materialised {
  int view;
  mlir::Operation *store; ///< The func's own store that this stands for, if there is one.
  bool isPinned = false;  ///< Its readers must see the same bits, so none may compute it again.
};

class Body {
public:
  /// Works on a copy of `func`.
  Body(Pool &pool, tile::FuncOp func);

  mlir::Block &block() const { return *copy.get().getBody(); }
  Term extent(int64_t extent) const {
    return extent < 0 ? named[-1 - extent] : pool.integer(extent);
  }
  Terms shapeOf(mlir::Value value) const;
  /// The round of the `parallel` loop that `op` stood in, or null.
  Term roundOf(mlir::Operation *op) const { return rounds.lookup(op); }
  /// What gives the length of an extent in a round, or null if it is not ragged.
  mlir::Value lengthOf(int64_t extent) const { return lengths.lookup(extent); }
  struct Packing {
    size_t axis;
    mlir::Value start;
    Term spread;
  };
  /// How `value` is stored packed (Loops.h). Otherwise each round has room for its whole bound.
  std::optional<Packing> packingOf(mlir::Value value) const;
  /// Whether a gradient has made the loop that `value` stood in, or has passed through it.
  bool isDerived(mlir::Value value) const { return derived.contains(value.getDefiningOp()); }
  /// An index for each axis of `value`.
  Terms axesOf(mlir::Value value) const;
  /// The number in the pool of what a `tile.view` gives.
  int viewOf(mlir::Value view) const { return views.at(view); }
  /// The value of a scalar argument of the block.
  const manifest::Expr &inputOf(mlir::BlockArgument argument) const {
    return std::get<manifest::Expr>(inputs[argument.getArgNumber()]);
  }
  tile::KernelOp kernelOf(tile::LaunchOp launch) const {
    return symbols.lookup<tile::KernelOp>(launch.getKernelAttr().getAttr());
  }
  /// The tensors that `op` writes.
  llvm::SmallVector<int> writtenBy(mlir::Operation *op) const;

  /// Emits a view of a new temporary, with the type and the shape of `model`.
  mlir::Value addTemporary(mlir::ImplicitLocOpBuilder &builder, mlir::Value model);

  /// Sends `value` through memory, and says whether that is news.
  bool materialise(mlir::Value value);
  bool isMaterialised(mlir::Value value) const { return materialised.contains(value); }
  /// A store of the whole of `value`, to a tensor in which nothing else ever stands.
  mlir::Operation *homeOf(mlir::Value value) const;

  /// Whether `op` writes memory, prints, asserts or launches.
  bool isRoot(mlir::Operation *op) const;
  /// `root`, and the ops that it needs as far back as values that are materialised.
  llvm::SetVector<mlir::Operation *> coneOf(mlir::Operation *root) const;

  Pool &pool;
  llvm::MapVector<mlir::Value, Materialised> materialised;
  /// What `tilec explain` says of the temporaries that hold no value of the func.
  llvm::DenseMap<int, const char *> purposes;
  /// The scans that were reversed. They now run forwards, and have to be given flipped indices.
  llvm::DenseSet<mlir::Operation *> backwards;

private:
  /// No round waits for another, so each op of a loop may run for all of them before the next.
  void flatten(tile::ParallelOp loop);

  llvm::DenseMap<mlir::Operation *, Term> rounds;
  llvm::DenseMap<int64_t, mlir::Value> lengths, starts;
  llvm::DenseSet<mlir::Operation *> derived;
  mlir::OwningOpRef<tile::FuncOp> copy;
  mlir::SymbolTable symbols;
  std::vector<manifest::Operand> inputs;
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<int>> launchWrites;
  Terms named;
  llvm::DenseMap<mlir::Value, int> views;
  llvm::DenseMap<int, int> accesses; ///< How many ops load or write each tensor.
};

/// Whether two kernels may round its result differently.
bool mayReorder(mlir::Operation *op);

/// The line of the func that `location` comes from, or 0.
int lineOf(mlir::Location location);
/// That line, and then those of the helpers in the same file that it is inside.
llvm::SmallVector<int> linesOf(mlir::Location location);

} // namespace tilec::fusion
