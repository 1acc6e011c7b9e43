//===- Facts.cpp - What a kernel may assume, as attributes ----------------===//
#include "passes/analysis/Facts.h"

#include "dialects/sm/SmDialect.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;

namespace tilec {

constexpr StringLiteral narrowName = "tile.narrow", disjointName = "tile.disjoint",
                        unitAxisName = "tile.unit_axis", alignedName = "tile.aligned",
                        wholeVectorsName = "tile.whole_vectors", hintPrefix = "tile.hint_";

void attachFacts(func::FuncOp kernel, const manifest::Facts &facts) {
  Builder builder(kernel);
  if (facts.narrow)
    kernel->setAttr(narrowName, builder.getUnitAttr());
  if (facts.disjoint)
    kernel->setAttr(disjointName, builder.getUnitAttr());
  for (auto [index, tensor] : llvm::enumerate(facts.arguments)) {
    if (tensor.unitAxis >= 0)
      kernel.setArgAttr(index, unitAxisName, builder.getI32IntegerAttr(tensor.unitAxis));
    if (tensor.aligned)
      kernel.setArgAttr(index, alignedName, builder.getUnitAttr());
    if (tensor.wholeVectors)
      kernel.setArgAttr(index, wholeVectorsName, builder.getUnitAttr());
  }
}

void attachHint(func::FuncOp kernel, StringRef name, int value) {
  kernel->setAttr((hintPrefix + name).str(), Builder(kernel).getI32IntegerAttr(value));
}

func::FuncOp kernelOf(Operation *op) {
  return isa<func::FuncOp>(op) ? cast<func::FuncOp>(op) : op->getParentOfType<func::FuncOp>();
}

bool isNarrow(Operation *op) { return kernelOf(op)->hasAttr(narrowName); }
bool isDisjoint(Operation *op) { return kernelOf(op)->hasAttr(disjointName); }
bool isPrecise(Operation *op) { return kernelOf(op)->hasAttr(preciseName); }
int residentBlocksOf(Operation *op) {
  auto blocks = kernelOf(op)->getAttrOfType<IntegerAttr>(residentName);
  return blocks ? blocks.getInt() : 1;
}

bool isFrugal(Operation *op) { return kernelOf(op)->hasAttr(frugalName); }

bool keepsSubnormals(Operation *atomic) {
  return isPrecise(atomic) && getElementTypeOrSelf(atomic->getResult(0)).isF32();
}

std::optional<int> hintOf(func::FuncOp kernel, StringRef name, int low, int high) {
  auto hint = kernel->getAttrOfType<IntegerAttr>((hintPrefix + name).str());
  if (!hint)
    return std::nullopt;
  int value = std::clamp<int>(hint.getInt(), low, high);
  if (value != hint.getInt())
    emitWarning(kernel.getLoc()) << "the hint `" << name << " = " << hint.getInt()
                                 << "` cannot be met; taking " << value;
  return value;
}

unsigned argumentOf(Value view) {
  return cast<BlockArgument>(view.getDefiningOp<tile::ViewOp>().getPointer()).getArgNumber();
}

manifest::TensorFacts factsOf(Value view) {
  func::FuncOp kernel = kernelOf(view.getDefiningOp());
  unsigned index = argumentOf(view);
  auto unitAxis = kernel.getArgAttrOfType<IntegerAttr>(index, unitAxisName);
  return {unitAxis ? static_cast<int>(unitAxis.getInt()) : -1,
          static_cast<bool>(kernel.getArgAttr(index, alignedName)),
          static_cast<bool>(kernel.getArgAttr(index, wholeVectorsName))};
}

bool isConstant(Value view) {
  return isDisjoint(view.getDefiningOp()) &&
         llvm::none_of(view.getUsers(), llvm::IsaPred<tile::StoreOp, tile::AtomicOp, sm::SendOp>);
}

bool isUnchangedAt(Operation *read, Value view) {
  if (isConstant(view))
    return true;
  if (!isDisjoint(read) || ordersMemory(kernelOf(read)))
    return false;
  while (Operation *loop = loopAround(read))
    read = loop;
  return llvm::all_of(view.getUsers(), [&](Operation *user) {
    if (!isa<tile::StoreOp, tile::AtomicOp, sm::SendOp>(user))
      return true;
    for (Operation *op = read; !op->isAncestor(user); op = op->getParentOp())
      if (Operation *sibling = op->getBlock()->findAncestorOpInBlock(*user))
        return op->isBeforeInBlock(sibling);
    return false;
  });
}

bool ordersMemory(func::FuncOp kernel) {
  bool orders = false;
  kernel.walk([&](tile::AtomicOp atomic) { orders |= atomic.getAcquire() || atomic.getRelease(); });
  return orders;
}

Operation *loopAround(Operation *op) {
  auto loop = op->getParentOfType<LoopLikeOpInterface>();
  return loop && !loop->hasAttr(programLoopName) ? loop.getOperation() : nullptr;
}

} // namespace tilec
