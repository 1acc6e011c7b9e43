//===- Pair.cpp - Cuts a func into a forward and a backward pass ----------===//
#include "gradient/Pair.h"

#include "dialects/tile/ElementTypes.h"
#include "gradient/SavedTypes.h"
#include "gradient/SavedValues.h"
#include "gradient/Softmax.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace tilec::gradient {
namespace {

using manifest::Expr;
using manifest::Mode;

/// A last axis of one element would keep a row's statistics from being read as vectors.
Shape savedShapeOf(Value value) {
  ArrayRef<int64_t> all = tile::shapeOf(value.getType());
  Shape shape = llvm::filter_to_vector<4>(all, [](int64_t extent) { return extent != 1; });
  shape.append(shape.empty() && !all.empty(), 1);
  return shape;
}

class Cutter {
public:
  explicit Cutter(const Joint &joint)
      : joint(joint), func(joint.func), block(*func.getBody()), builder(func.getLoc(), func),
        signature(tile::signatureOf(func)), inputs(tile::inputsOf(func)) {
    IRRewriter rewriter(func.getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, func);
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (isOpTriviallyDead(&op))
        op.erase();
    Passes passes;
    for (tile::LoadOp load : func.getOps<tile::LoadOp>())
      if (tensorOf(load.getView()) >= std::ssize(signature.arguments))
        passes.temporaryReads.insert(load);
    compared = passes.compared = selectedAndCompared(func, passes);
    softmaxes = restateSoftmaxes(block, compared);
    for (tile::StoreOp store : func.getOps<tile::StoreOp>())
      if (int place = tensorOf(store.getView()) - joint.firstResult;
          0 <= place && place < joint.results) {
        results.push_back(store);
        passes.results.append(!compared.contains(store.getValue()), store.getValue());
      }
    passes.end = results.back();
    saved = chooseSaved(func, passes);
    types = llvm::map_to_vector(saved, savedTypeOf);
  }

  int wanted() const { return saved.size(); }

  void keepForward() {
    for (auto [written, restated] : softmaxes)
      restated.replaceAllUsesWith(written);
    for (Value &value : saved)
      for (auto [written, restated] : softmaxes)
        value = value == restated ? written : value;
    while (&block.back() != results.back())
      block.back().erase();
    builder.setInsertionPointToEnd(&block);
    for (auto [slot, value, type] : llvm::zip(slots(), saved, types)) {
      Var stored = Var(builder, value).reshape(savedShapeOf(value));
      stored = stored.element().isInteger(1)
                   ? stored.make<arith::ExtUIOp>(tile::typeOf(stored.shape(), type), stored.ir)
                   : stored.to(type);
      Value view = declare(slot, value, type);
      tile::StoreOp::create(builder, stored.ir, view, valuesOf(stored.coordinates()), Value(),
                            nullptr);
    }
    for (manifest::Argument &argument : llvm::drop_begin(signature.arguments, joint.firstResult))
      argument.isResult = true;
    dropArgumentsFrom(joint.firstResult + joint.results + joint.saved);
  }

  void keepBackward() {
    for (auto [slot, value, type] : llvm::zip(slots(), saved, types)) {
      builder.setInsertionPointAfterValue(value);
      readInstead(value, declare(slot, value, type), savedShapeOf(value));
    }
    Operation *end = results.back()->getNextNode();
    for (tile::StoreOp store : results) {
      Value value = store.getValue();
      auto view = store.getView().getDefiningOp<tile::ViewOp>();
      store.erase();
      if (!value.getDefiningOp() || compared.contains(value) ||
          !view->isBeforeInBlock(value.getDefiningOp()))
        continue;
      builder.setInsertionPointAfterValue(value);
      readInstead(value, view, tile::shapeOf(value.getType()));
    }
    for (int place : llvm::seq(joint.results + joint.saved))
      signature.arguments[joint.firstResult + place].mode = Mode::In;
    dropEffectsBefore(end);
    tile::describe(func, signature, {}, tile::temporariesOf(func), tile::inputsOf(func));
  }

private:
  llvm::iota_range<int> slots() const {
    int first = joint.firstResult + joint.results;
    return llvm::seq(first, first + joint.saved);
  }

  int tensorOf(Value view) {
    auto pointer = cast<BlockArgument>(view.getDefiningOp<tile::ViewOp>().getPointer());
    if (pointer.getArgNumber() >= inputs.size())
      inputs = tile::inputsOf(func);
    return std::get<manifest::View>(inputs[pointer.getArgNumber()]).tensor;
  }

  /// Gives argument `slot` the shape of `value`, and gives a view of it.
  Value declare(int slot, Value value, Type element) {
    manifest::Argument &argument = signature.arguments[slot];
    argument.type = *tile::elementTypeOf(
        getElementTypeOrSelf(value).isInteger(1) ? getElementTypeOrSelf(value) : element);
    argument.shape.clear();
    manifest::View whole{slot};
    SmallVector<Value> sizes;
    for (int64_t each : savedShapeOf(value)) {
      manifest::Extent extent = tile::isNamed(each)
                                    ? tile::extentsOf(func)[-1 - each]
                                    : manifest::Extent{Expr::constant(each), std::to_string(each)};
      whole.axes.push_back({extent.value, int(whole.start.size())});
      whole.start.push_back(Expr::constant(0));
      if (tile::isNamed(each) && extent.value.op != manifest::Op::Dimension)
        extent.value = Expr::apply(manifest::Op::Max, {Expr::constant(0), extent.value});
      sizes.push_back(tile::inputFor(func, extent.value));
      argument.shape.push_back(std::move(extent));
    }
    auto type = builder.getType<tile::ViewType>(element, sizes.size());
    return tile::ViewOp::create(builder, type, tile::inputFor(func, whole), sizes);
  }

  void readInstead(Value value, Value view, ArrayRef<int64_t> shape) {
    Var model(builder, value);
    Type stored = cast<tile::ViewType>(view.getType()).getElementType();
    Vars places =
        model.make<arith::ConstantOp>(builder.getI64IntegerAttr(0)).broadcast(shape).coordinates();
    Var read = model
                   .make<tile::LoadOp>(tile::typeOf(shape, stored), view, valuesOf(places), Value(),
                                       Value(), nullptr)
                   .reshape(model.shape());
    if (!model.element().isInteger(1))
      read = read.to(model.element());
    else
      read = read.make<arith::CmpIOp>(arith::CmpIPredicate::ne, read.ir,
                                      read.filled(builder.getZeroAttr(stored)).ir);
    value.replaceAllUsesWith(read.ir);
  }

  /// Of what the forward pass does, only the temporaries that are still read need doing again.
  void dropEffectsBefore(Operation *end) {
    DenseSet<int> read;
    bool isForward = false;
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
      SmallVector<int> written, touched;
      op.walk([&](Operation *each) {
        if (auto launch = dyn_cast<tile::LaunchOp>(each)) {
          written = tile::writesOf(launch, tile::kernelOf(launch));
          for (const manifest::Operand &operand : tile::launchOf(launch).operands)
            if (const auto *view = std::get_if<manifest::View>(&operand))
              touched.push_back(view->tensor);
        }
        if (isa<tile::StoreOp, tile::AtomicOp>(each))
          written.push_back(tensorOf(each->getOperand(1)));
        if (isa<tile::LoadOp, tile::AtomicOp>(each))
          touched.push_back(tensorOf(each->getOperand(isa<tile::LoadOp>(each) ? 0 : 1)));
      });
      bool isNeeded = !op.use_empty() || (!isForward && !wouldOpBeTriviallyDead(&op)) ||
                      llvm::any_of(written, [&](int tensor) { return read.contains(tensor); });
      isForward |= &op == end;
      if (isNeeded)
        read.insert_range(touched);
      else
        op.erase();
    }
  }

  /// The temporaries are numbered after the arguments, so they move down.
  void dropArgumentsFrom(int first) {
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (isOpTriviallyDead(&op))
        op.erase();
    tile::eraseUnusedInputs(func);
    auto renumbered = [&](std::vector<manifest::Operand> operands) {
      for (manifest::Operand &operand : operands)
        if (auto *view = std::get_if<manifest::View>(&operand); view && view->tensor >= first)
          view->tensor -= int(signature.arguments.size()) - first;
      return operands;
    };
    for (tile::LaunchOp launch : func.getOps<tile::LaunchOp>())
      launch.setPassedAttr(cast<ArrayAttr>(tile::Record<decltype(inputs)>::write(
          func.getContext(), renumbered(tile::launchOf(launch).operands))));
    inputs = renumbered(tile::inputsOf(func));
    signature.arguments.resize(first);
    tile::describe(func, signature, {}, tile::temporariesOf(func), inputs);
  }

  const Joint &joint;
  tile::FuncOp func;
  Block &block;
  ImplicitLocOpBuilder builder;
  manifest::Signature signature;
  std::vector<manifest::Operand> inputs;
  SmallVector<tile::StoreOp> results;
  SmallVector<Value> saved;
  DenseSet<Value> compared;
  SmallVector<Type> types;                        ///< That they are saved in.
  SmallVector<std::pair<Value, Value>> softmaxes; ///< As written, and as restated.
};

} // namespace

int countSaved(const Joint &joint) { return Cutter(joint).wanted(); }
void keepForward(const Joint &joint) { Cutter(joint).keepForward(); }
void keepBackward(const Joint &joint) { Cutter(joint).keepBackward(); }

} // namespace tilec::gradient
