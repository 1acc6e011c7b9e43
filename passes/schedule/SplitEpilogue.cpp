//===- SplitEpilogue.cpp - Finish a product a panel at a time -------------===//
//
// An epilogue that loads whole tiles, or sends several, would hold them all beside its sums.
// Cut into *panels* of columns, it holds only one panel of each, and the next one's loads run
// under its sends:
//
//   g = load x[m, n]; send f(sums, g) to y[m, n]
//     =>  g = load x[m, n]; v = f(panel sums, g); g = load x[m, n + 64]; send v to y[m, n]; ...
//
// Skips: sends in a loop, or of several shapes; a value on the way that has another use, such
//        as a reduction.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_SPLITEPILOGUE
#include "passes/Passes.h.inc"

namespace {

class Epilogue {
public:
  explicit Epilogue(ArrayRef<sm::SendOp> sends)
      : shape(sm::SendOp(sends[0]).getValue().getType().getShape()), last(int(shape.size()) - 1),
        b(sends.back()->getLoc(), sends.back()->getNextNode()) {
    for (sm::SendOp send : sends) {
      width = std::max(width, send.getStaging().getType().getBuffer().getShape()[1]);
      add(send);
    }
  }

  bool isWorthSplitting() const {
    auto hasPanels = [&](Value value) {
      return !isa<TensorType>(value.getType()) || panelTypeOf(value);
    };
    auto isSplittable = [&](Operation *op) {
      return llvm::all_of(op->getOperands(), hasPanels) &&
             llvm::all_of(op->getResults(), hasPanels) &&
             llvm::all_of(op->getUsers(), [&](Operation *user) { return ops.contains(user); });
    };
    return shape[last] > width && shape[last] % width == 0 && llvm::all_of(ops, isSplittable) &&
           llvm::count_if(ops, llvm::IsaPred<tile::LoadOp, sm::SendOp>) > 1;
  }

  void split() {
    SmallVector<IRMapping> panels(shape[last] / width);
    auto copyAll = [&](size_t panel, auto isWanted) {
      for (Operation *op : ops)
        if (panel < panels.size() && isWanted(op))
          copy(op, int64_t(panel) * width, panels[panel]);
    };
    copyAll(0, llvm::IsaPred<tile::LoadOp>);
    for (size_t panel = 0; panel < panels.size(); ++panel) {
      copyAll(panel, std::not_fn(llvm::IsaPred<tile::LoadOp, sm::SendOp>));
      copyAll(panel + 1, llvm::IsaPred<tile::LoadOp>);
      copyAll(panel, llvm::IsaPred<sm::SendOp>);
    }
    for (Operation *op : llvm::reverse(ops))
      op->erase();
  }

private:
  bool isPlainLoad(Operation *op) const {
    auto load = dyn_cast<tile::LoadOp>(op);
    return load && !load.getMask() && !load.getOther() && isConstant(load.getView()) &&
           Access(load).isWindow();
  }

  /// With all that it is made from, an element from each element.
  void add(Operation *op) {
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp();
          source && !ops.contains(source) && source->getBlock() == op->getBlock() &&
          isa<TensorType>(operand.getType()) &&
          (isPlainLoad(source) || isa<sm::ConvertOp>(source) ||
           (source->hasTrait<OpTrait::Elementwise>() && isMemoryEffectFree(source))))
        add(source);
    ops.insert(op);
  }

  /// Null unless `tile` has the epilogue's shape, and each thread has a part of every panel.
  RankedTensorType panelTypeOf(Value tile) const {
    auto type = cast<RankedTensorType>(tile.getType());
    auto partsPanels = [&](const sm::Digit &digit) {
      return digit.axis == last && digit.stride * digit.radix > width;
    };
    sm::Layout layout = sm::layoutOf(type);
    llvm::erase_if(layout.registers, partsPanels);
    if (type.getShape() != shape || layout.covered(last) != width)
      return nullptr;
    SmallVector<int64_t> narrow(shape);
    narrow[last] = width;
    return sm::withLayout(type.clone(narrow), layout);
  }

  void copy(Operation *op, int64_t column, IRMapping &panel) {
    b.setLoc(op->getLoc());
    for (Value operand : op->getOperands())
      if (isa<TensorType>(operand.getType()) && !panel.contains(operand))
        panel.map(operand, sm::PanelOp::create(b, panelTypeOf(operand), operand, column));
    Operation *narrow = b.clone(*op, panel);
    for (Value result : narrow->getResults())
      result.setType(panelTypeOf(result));
    auto shift = [&](auto access) {
      ImplicitLocOpBuilder before(op->getLoc(), narrow);
      for (auto [index, along] : llvm::zip(access.getIndicesMutable(), Access(op).window))
        if (along == last)
          index.set(arith::AddIOp::create(before, index.get(),
                                          arith::ConstantIntOp::create(before, column, 64)));
    };
    if (auto load = dyn_cast<tile::LoadOp>(narrow))
      shift(load);
    if (auto send = dyn_cast<sm::SendOp>(narrow)) {
      shift(send);
      send.setAfter(std::exchange(slabs, slabs + send.getNumSlabs()));
    }
  }

  ArrayRef<int64_t> shape;
  int last;
  ImplicitLocOpBuilder b;
  SetVector<Operation *> ops; ///< Each after its operands.
  int64_t width = 0, slabs = 0;
};

struct SplitEpilogue : impl::SplitEpilogueBase<SplitEpilogue> {
  void runOnOperation() override {
    llvm::MapVector<Block *, SmallVector<sm::SendOp>> byBlock;
    getOperation().walk([&](sm::SendOp send) {
      if (!send.getPaced() && !loopAround(send))
        byBlock[send->getBlock()].push_back(send);
    });
    for (ArrayRef<sm::SendOp> sends : llvm::make_second_range(byBlock))
      if (Epilogue epilogue(sends); epilogue.isWorthSplitting())
        epilogue.split();
  }
};

} // namespace
} // namespace tilec
