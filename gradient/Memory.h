//===- Memory.h - The gradients of tensors, which stores change -----------===//
//
// Each tensor has one gradient, a value of its whole shape, for what it holds at
// the op that the sweep has reached. Going back over a load adds to it. Going back
// over a store takes the elements that were written out of it.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/tile/Entries.h"
#include "gradient/Var.h"

namespace tilec::gradient {

class Memory {
public:
  explicit Memory(mlir::ImplicitLocOpBuilder &builder) : builder(builder) {}

  static bool writes(mlir::Operation *op) {
    return mlir::isa<tile::StoreOp, tile::AtomicOp, tile::LaunchOp, tile::ParallelOp>(op);
  }

  /// If `input` is a load of a whole view, makes each element an input since the last of `ops` that
  /// wrote it, and says so.
  bool watch(mlir::Value input, llvm::ArrayRef<mlir::Operation *> ops);
  /// The gradient of an input that is watched, once the sweep has ended.
  std::optional<Var> found(mlir::Value input);

  /// Going forwards, whether `op` depends on an input, given whether its operands do.
  bool spread(mlir::Operation *op, bool throughOperands);

  // The rest are for going backwards.
  void load(tile::LoadOp op, Var gradient);
  /// The gradient of the value that a store or an atomic writes.
  template <typename Op>
  Var write(Op op);
  /// Whether anything that the kernel writes has a gradient.
  bool launch(tile::LaunchOp op);

  /// Where the indices of an access are inside its view, and its mask is true.
  Var isReached(tile::LoadOp op);

  // A `parallel` loop keeps the gradients of its own accesses, and uses these for that.
  Var &gradientOf(int tensor) { return tensors[tensor].gradient; }
  /// Whether what the tensor held before `loop` depends on an input.
  bool wasActive(int tensor, mlir::Operation *loop) const {
    return activeBefore.contains({tensor, loop});
  }
  /// Whether what it holds after `loop` is an input.
  bool isWatchedAfter(int tensor, mlir::Operation *loop);
  const manifest::View &placeOf(mlir::Value view);
  Shape shapeOf(const manifest::View &view);
  Shape shapeOf(int tensor);
  Var toView(Var whole, const manifest::View &view);
  Var toTensor(Var part, const manifest::View &view);

private:
  struct Watch {
    mlir::Operation *load;
    mlir::Operation *lastFilled = nullptr; ///< Nothing before it matters.
    /// The gradient of the elements whose last write the sweep has passed, and which elements are
    /// left; or null if all are.
    Var settled = {}, open = {};
    bool isSettled = false;
  };
  struct Tensor {
    Var gradient;
    bool isActive = false;
    std::vector<Watch> watches;
  };

  bool isWhole(const manifest::View &view);
  /// The place in its tensor of each element of `view`.
  Vars indicesOf(const manifest::View &view);
  /// The tensors of which `op` leaves nothing as it was, or of which that is unknown.
  llvm::SmallVector<int> filledBy(mlir::Operation *op);
  /// `written` is null for all of the elements, and `write` for the start of the sweep.
  static void settle(Tensor &tensor, mlir::Operation *write, Var written);

  mlir::ImplicitLocOpBuilder &builder;
  std::map<int, Tensor> tensors;
  std::map<unsigned, manifest::View> places; ///< By the number of the block's argument.
  std::map<int, Shape> shapes;
  llvm::DenseSet<std::pair<int, mlir::Operation *>> activeBefore;
};

} // namespace tilec::gradient
