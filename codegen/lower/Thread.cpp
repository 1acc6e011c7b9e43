//===- Thread.cpp - One thread's view of a kernel, while it is lowered ----===//
#include "codegen/lower/Thread.h"

#include "codegen/lower/Hardware.h"
#include "passes/analysis/Facts.h"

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

/// LLVM would keep each byte in a register of its own.
static bool travelsPacked(Type type) {
  return isa<TensorType>(type) && getElementTypeOrSelf(type).isInteger(8) &&
         sm::layoutOf(type).numRegisters() % 4 == 0;
}

Values Thread::getAll(ValueRange values) {
  Values registers;
  for (Value value : values)
    llvm::append_range(registers, travelsPacked(value.getType()) ? b.pack(get(value)) : get(value));
  return registers;
}

void Thread::setAll(ValueRange values, ValueRange registers) {
  for (Value value : values) {
    size_t count = registerTypes(value.getType()).size();
    Values own(registers.take_front(count));
    set(value, travelsPacked(value.getType()) ? b.unpack(own, b.getI8Type(), 4 * count) : own);
    registers = registers.drop_front(count);
  }
}

SmallVector<Type> Thread::registerTypes(TypeRange types) const {
  SmallVector<Type> all;
  for (Type type : types) {
    int64_t count = Placement::of(type, numWarps).numRegisters();
    if (travelsPacked(type))
      all.append(count / 4, IntegerType::get(type.getContext(), 32));
    else
      all.append(count, getElementTypeOrSelf(type));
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
      return failed ? Values() : getAll(op.getOperands());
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
        lowerSharedMemory, lowerProducts, lowerChannels, lowerAtomics, lowerDebugging})
    if (family(*this, op))
      return;
  op->emitOpError("should have been lowered by an earlier pass");
  failed = true;
}

/// Rebuilds a loop or a branch with each tile replaced by its registers.
bool Thread::lowerControlFlow(Operation *op) {
  if (!isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
    return false;
  OperationState state(op->getLoc(), op->getName(), getAll(op->getOperands()),
                       registerTypes(op->getResultTypes()));
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *copy = static_cast<OpBuilder &>(b).create(state);
  for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions())) {
    if (from.empty())
      continue;
    SmallVector<Type> types = registerTypes(from.getArgumentTypes());
    Block *block = b.createBlock(&to, {}, types, SmallVector<Location>(types.size(), op->getLoc()));
    setAll(from.getArguments(), block->getArguments());
    Values yielded = lower(from.front());
    OperationState terminator(op->getLoc(), from.front().getTerminator()->getName(), yielded, {});
    static_cast<OpBuilder &>(b).create(terminator);
  }
  b.setInsertionPointAfter(copy);
  setAll(op->getResults(), copy->getResults());
  return true;
}

} // namespace tilec::codegen
