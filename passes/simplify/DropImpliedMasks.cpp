//===- DropImpliedMasks.cpp - Drop masks that only repeat a bound ---------===//
//
// Every access already stops at its tensor's ends. An affine mask that cuts off nothing
// else goes, so that the access can still be a plain copy:
//
//   load x[start + arange(N)] mask (start + arange(N) < extent of x)  =>  load x[start + arange(N)]
//
// Skips: an affine mask under `|` or `~`; one that is not along a window.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/LinearForm.h"
#include "passes/analysis/Shapes.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_DROPIMPLIEDMASKS
#include "passes/Passes.h.inc"

namespace {

/// Whether every element of `access` that is inside its tensor passes `affine`. `along` gives the
/// mask's axis behind each axis of the access's tile, or -1.
bool isImplied(tile::BelowOp affine, ArrayRef<int> along, const Access &access) {
  ArrayRef<int64_t> slopes = affine.getSlopes();
  if (llvm::count(slopes, 0) + 1 != std::ssize(slopes))
    return false;
  ValueRange extents = access.view.getDefiningOp<tile::ViewOp>().getExtents();
  for (auto [start, axis, extent] : llvm::zip_equal(access.indices, access.window, extents)) {
    int64_t slope = axis < 0 || along[axis] < 0 ? 0 : slopes[along[axis]];
    LinearForm spare(affine.getBound());
    spare.add(start, slope);
    if (slope == 1)
      spare.add(extent, -1);
    if (std::optional<int64_t> room = spare.constant();
        std::abs(slope) == 1 && room >= (slope < 0) && room <= INT32_MAX)
      return true;
  }
  return false;
}

/// `mask` without the affine masks that are implied, or null if that leaves nothing.
Value without(OpBuilder &b, Value mask, ArrayRef<int> along, const Access &access, int &budget) {
  Operation *op = mask.getDefiningOp();
  if (!op || --budget < 0)
    return mask;
  if (auto affine = dyn_cast<tile::BelowOp>(op))
    return isImplied(affine, along, access) ? Value() : mask;
  SmallVector<int> inner(along);
  if (std::optional<SmallVector<int>> axes = sourceAxesOf(op))
    for (int &axis : inner)
      axis = axis < 0 ? -1 : (*axes)[axis];
  else if (!isa<arith::AndIOp>(op))
    return mask;
  SmallVector<Value> rest;
  for (Value operand : op->getOperands())
    if (Value kept = without(b, operand, inner, access, budget))
      rest.push_back(kept);
  if (rest.size() < op->getNumOperands())
    return rest.empty() ? Value() : rest[0];
  if (llvm::equal(rest, op->getOperands()))
    return mask;
  Operation *copy = b.clone(*op);
  copy->setOperands(rest);
  return copy->getResult(0);
}

template <typename Op>
void simplify(Op op) {
  if (!op.getMask())
    return;
  Access access(op);
  OpBuilder b(op);
  int budget = 64; // Of ops to look at, since a mask may share them exponentially often.
  Value rest = without(b, op.getMask(), llvm::to_vector(llvm::seq<int>(access.shape.size())),
                       access, budget);
  if (rest)
    op.getMaskMutable().assign(rest);
  else
    op.getMaskMutable().clear();
}

struct DropImpliedMasks : impl::DropImpliedMasksBase<DropImpliedMasks> {
  void runOnOperation() override {
    getOperation().walk(simplify<tile::StoreOp>);
    getOperation().walk(simplify<tile::AtomicOp>);
    getOperation().walk([](tile::LoadOp load) {
      simplify(load);
      if (Value other = load.getOther();
          other && splatConstantOf(other) == Builder(load).getZeroAttr(getElementTypeOrSelf(other)))
        load.getOtherMutable().clear();
    });
  }
};

} // namespace
} // namespace tilec
