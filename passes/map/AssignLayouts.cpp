//===- AssignLayouts.cpp - Give every tile a layout -----------------------===//
//
// Writes the decisions of LayoutChoice.h into the types. An operand that arrives
// in the wrong layout is recomputed if it can be, and else converted, right
// where it is made, so that a loop pays for neither.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Shapes.h"
#include "passes/map/LayoutChoice.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_ASSIGNLAYOUTS
#include "passes/Passes.h.inc"

namespace {

class Assigner {
public:
  explicit Assigner(func::FuncOp kernel) : choice(kernel) {}

  void run(func::FuncOp kernel) {
    std::vector<std::pair<OpOperand *, sm::Layout>> needs;
    SmallVector<Operation *> originals;
    auto setTypes = [&](ValueRange values) {
      for (Value value : values)
        if (isa<TensorType>(value.getType()))
          value.setType(sm::withLayout(value.getType(), choice.madeIn(value)));
    };
    kernel.walk([&](Block *block) { setTypes(block->getArguments()); });
    kernel.walk([&](Operation *op) {
      if (op->getNumResults() == 1 && choice.isRecomputed(op->getResult(0)))
        return originals.push_back(op);
      setTypes(op->getResults());
      for (OpOperand &operand : op->getOpOperands())
        if (isa<TensorType>(operand.get().getType()))
          needs.emplace_back(&operand, choice.neededBy(operand));
    });
    for (auto &[operand, layout] : needs)
      operand->set(get(operand->get(), layout));
    for (Operation *op : llvm::reverse(originals))
      op->erase();
  }

private:
  Value get(Value tile, const sm::Layout &layout) {
    Type type = sm::withLayout(tile.getType(), layout);
    if (tile.getType() == type)
      return tile;
    if (Value version = versions.lookup({tile, type}))
      return version;
    Value version = build(tile, type);
    return versions[{tile, type}] = version;
  }

  Value build(Value tile, Type type) {
    ImplicitLocOpBuilder b(tile.getLoc(), tile.getContext());
    b.setInsertionPointAfterValue(tile);
    if (!choice.isRecomputed(tile))
      return sm::ConvertOp::create(b, type, tile);
    if (TypedAttr constant = splatConstantOf(tile))
      return tile::SplatOp::create(b, type, arith::ConstantOp::create(b, constant));
    Operation *copy = b.clone(*tile.getDefiningOp());
    sm::Layout source = LayoutChoice::operandLayout(copy, sm::layoutOf(type));
    for (OpOperand &operand : copy->getOpOperands())
      if (isa<TensorType>(operand.get().getType()))
        operand.set(get(operand.get(), source));
    copy->getResult(0).setType(type);
    return copy->getResult(0);
  }

  LayoutChoice choice;
  DenseMap<std::pair<Value, Type>, Value> versions;
};

struct AssignLayouts : impl::AssignLayoutsBase<AssignLayouts> {
  void runOnOperation() override { Assigner(getOperation()).run(getOperation()); }
};

} // namespace
} // namespace tilec
