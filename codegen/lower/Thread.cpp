//===- Thread.cpp - One thread's view of a kernel, while it is lowered ----===//
#include "codegen/lower/Thread.h"

#include "codegen/lower/Hardware.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec::codegen {

using Kind = manifest::Parameter::Kind;

Placement Placement::of(Type type, int numWarps) {
  if (isa<TensorType>(type))
    return {sm::layoutOf(type), tile::shapeOf(type)};
  sm::Layout copies;
  sm::appendDigits(copies.lanes, -1, 0, sm::warpSize);
  sm::appendDigits(copies.warps, -1, 0, numWarps);
  return {copies, {}};
}

SmallVector<Run> Placement::runs(int axis, int64_t width) const {
  SmallVector<Run> all;
  for (int64_t first = 0; first < numRegisters(); ++first) {
    sm::Coordinates at = offsetOf(first);
    if (width > 1 && at[axis] % width)
      continue;
    Run &run = all.emplace_back(Run{first});
    while (std::ssize(run) < width) {
      ++at[axis];
      run.push_back(layout.registerAt(at));
    }
  }
  return all;
}

Thread::Thread(func::FuncOp kernel, Block *entry, Value sharedMemory, manifest::Kernel &record)
    : b(kernel.getLoc(), entry), numWarps(sm::numWarpsOf(kernel)), kernel(kernel), entry(entry),
      record(record) {
  id = hardware::threadId(b, record.threads);
  b.cluster = record.cluster;
  if (b.cluster > 1)
    id = id + hardware::rankInCluster(b, b.cluster) * record.threads;
  lane = id % sm::warpSize;
  warp = id / sm::warpSize;
  // Descriptors are computed from the warp's number, and belong in uniform registers.
  if (holds<sm::WgmmaOp>(kernel))
    warp = hardware::uniform(b, warp);
  sharedBase = b.wrap(sharedMemory);
}

Value Thread::parameter(const manifest::Parameter &wanted, Type type) {
  size_t index = llvm::find(record.parameters, wanted) - record.parameters.begin();
  if (index == record.parameters.size()) {
    record.parameters.push_back(wanted);
    entry->addArgument(type, kernel.getLoc());
  }
  return entry->getArgument(index);
}

Value Thread::argument(BlockArgument argument) {
  int index = argument.getArgNumber();
  int dimension = index - kernel->getAttrOfType<IntegerAttr>(tile::numArgumentsName).getInt();
  if (dimension >= 0) {
    Int extent = b.wrap(parameter({Kind::Dimension, dimension}, b.getI64Type()));
    return isNarrow(kernel) ? extent & INT32_MAX : extent; // Lets LLVM narrow what follows.
  }
  if (argument.getType().isInteger(1))
    return b.wrap(parameter({Kind::Scalar, index}, b.getI8Type())).to(1);
  return parameter({Kind::Scalar, index}, argument.getType());
}

Values Thread::get(Value value) {
  if (!value)
    return {};
  if (auto found = lowered.find(value); found != lowered.end())
    return found->second;
  return {argument(cast<BlockArgument>(value))};
}

/// How many elements share a word on their way through `op`, a loop or a branch. LLVM would give
/// each a register of its own. ptxas pairs 16-bit ones again, and schedules them better for it,
/// unless they come out of a branch.
static int64_t packingOf(Type type, Operation *op) {
  auto tile = dyn_cast<RankedTensorType>(type);
  if (!tile || sm::layoutOf(type).numRegisters() % 4)
    return 1;
  auto isChosen = [&](Value value) {
    return value.getType() == type && value.getDefiningOp<scf::IfOp>();
  };
  auto loop = dyn_cast<scf::ForOp>(op);
  bool branches = isa<scf::IfOp>(op) || (loop && llvm::any_of(loop.getYieldedValues(), isChosen));
  unsigned bits = tile.getElementTypeBitWidth();
  return bits == 8 || (bits == 16 && branches) ? 32 / bits : 1;
}

Values Thread::getAll(ValueRange values, Operation *through) {
  Values registers;
  for (Value value : values)
    llvm::append_range(registers,
                       packingOf(value.getType(), through) > 1 ? b.pack(get(value)) : get(value));
  return registers;
}

void Thread::setAll(ValueRange values, ValueRange registers, Operation *through) {
  for (Value value : values) {
    size_t count = registerTypes(value.getType(), through).size();
    Values own(registers.take_front(count));
    int64_t packing = packingOf(value.getType(), through);
    set(value, packing > 1 ? b.unpack(own, getElementTypeOrSelf(value), packing * count) : own);
    registers = registers.drop_front(count);
  }
}

SmallVector<Type> Thread::registerTypes(TypeRange types, Operation *through) const {
  SmallVector<Type> all;
  for (Type type : types) {
    int64_t packing = packingOf(type, through);
    all.append(Placement::of(type, numWarps).numRegisters() / packing,
               packing > 1 ? IntegerType::get(type.getContext(), 32) : getElementTypeOrSelf(type));
  }
  return all;
}

/// `sm::coordinatesOf` for a number known only at run time. The copy's number comes last.
Ints Thread::spell(ArrayRef<sm::Digit> digits, Int number, size_t rank) {
  Ints sums(rank + 1, b.i32(0));
  int64_t weight = 1;
  while (!digits.empty()) {
    // Digits that continue one another are taken as one.
    sm::Digit first = digits.consume_front();
    int64_t count = first.radix;
    while (!digits.empty() && digits[0].axis == first.axis &&
           digits[0].stride == first.stride * count)
      count *= digits.consume_front().radix;
    Int &sum = sums[first.copies() ? rank : first.axis];
    sum = sum + number / weight % count * (first.copies() ? weight : first.stride);
    weight *= count;
  }
  return sums;
}

Ints Thread::warpOriginIn(const Placement &placement) {
  Ints origin = spell(placement.layout.warps, warp, placement.shape.size());
  origin.pop_back();
  return origin;
}

Ints Thread::originIn(const Placement &placement) {
  Ints origin = warpOriginIn(placement);
  for (auto [sum, part] : llvm::zip(origin, spell(placement.layout.lanes, lane, origin.size())))
    sum = sum + part;
  return origin;
}

Int Thread::ownsElements(const Placement &placement) {
  size_t rank = placement.shape.size();
  return (spell(placement.layout.lanes, lane, rank).back() |
          spell(placement.layout.warps, warp, rank).back())
      .equals(0);
}

Values Thread::lower(llvm::iterator_range<Block::iterator> block) {
  for (Operation &op : block) {
    if (failed || op.hasTrait<OpTrait::IsTerminator>())
      return failed ? Values() : getAll(op.getOperands(), op.getParentOp());
    b.setLoc(op.getLoc());
    lower(&op);
  }
  return {};
}

void Thread::lower(Operation *op) {
  if (isa<tile::ViewOp>(op) || lowerControlFlow(op))
    return;
  if (auto count = dyn_cast<tile::NumProgramsOp>(op))
    return set(count, {parameter({Kind::NumPrograms, 0, static_cast<int>(count.getAxis())},
                                 b.getI64Type())});
  if (isa<tile::BlockIdOp, tile::NumBlocksOp>(op)) {
    Int value =
        isa<tile::BlockIdOp>(op) ? hardware::blockId(b, record.packed) : hardware::numBlocks(b);
    return set(op->getResult(0), {value.zeroExtended(64)});
  }
  for (auto *family :
       {lowerArithmetic, lowerShapes, lowerReductions, lowerScans, lowerGlobalMemory,
        lowerSharedMemory, lowerProducts, lowerChannels, lowerSends, lowerAtomics, lowerDebugging})
    if (family(*this, op))
      return;
  op->emitOpError("should have been lowered by an earlier pass");
  failed = true;
}

/// Whether `op` is a loop whose 64-bit counter would fit in 32, even a step past its end.
static bool countsIn32Bits(Operation *op) {
  constexpr int64_t step = 1 << 20, most = INT32_MAX - step;
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop && loop.getStep().getType().isInteger(64) && isWithin(loop.getStep(), 1, step) &&
         isWithin(loop.getLowerBound(), -most, most) && isWithin(loop.getUpperBound(), -most, most);
}

/// Rebuilds a loop or a branch with each tile replaced by its registers.
bool Thread::lowerControlFlow(Operation *op) {
  if (!isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
    return false;
  OperationState state(op->getLoc(), op->getName(), getAll(op->getOperands(), op),
                       registerTypes(op->getResultTypes(), op));
  bool narrows = countsIn32Bits(op);
  for (Value &bound : MutableArrayRef(state.operands).take_front(narrows ? 3 : 0))
    bound = b.wrap(bound).to(32);
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *copy = static_cast<OpBuilder &>(b).create(state);
  for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions())) {
    if (from.empty())
      continue;
    SmallVector<Type> types = registerTypes(from.getArgumentTypes(), op);
    if (narrows)
      types[0] = b.getI32Type();
    Block *block = b.createBlock(&to, {}, types, SmallVector<Location>(types.size(), op->getLoc()));
    Values arguments(block->getArguments());
    if (narrows)
      arguments[0] = isNonNegative(from.getArgument(0))
                         ? (b.wrap(arguments[0]) & INT32_MAX).zeroExtended(64)
                         : b.wrap(arguments[0]).to(64);
    setAll(from.getArguments(), arguments, op);
    Values yielded = lower(from.front());
    OperationState terminator(op->getLoc(), from.front().getTerminator()->getName(), yielded, {});
    static_cast<OpBuilder &>(b).create(terminator);
  }
  b.setInsertionPointAfter(copy);
  setAll(op->getResults(), copy->getResults(), op);
  return true;
}

} // namespace tilec::codegen
