//===- LowerExchanges.cpp - Move data between threads by shared memory ----===//
//
// There is one path: write a buffer in one layout, and read it in another. It
// serves a conversion that shuffles cannot make, a reshape that does more than add
// or drop unit axes, a gather, a value that only one thread may fetch (such as
// an atomic's result), and the middle of a reduction across warps:
//
//   reduce x  =>  reduce(exchange(warp_reduce x))
//
// The barriers between write and read are left to `sm-place-barriers`.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Shapes.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_LOWEREXCHANGES
#include "passes/Passes.h.inc"

namespace {

Value written(ImplicitLocOpBuilder &b, Value source, sm::BufferType type,
              DenseI64ArrayAttr corner = {}) {
  Value buffer = sm::AllocOp::create(b, type, IntegerAttr());
  sm::WriteOp::create(b, source, buffer, corner);
  return buffer;
}

sm::BufferType plainBufferFor(Value source) {
  ArrayRef<int64_t> shape = tile::shapeOf(source.getType());
  return sm::BufferType::plain(shape.empty() ? ArrayRef<int64_t>(1) : shape,
                               getElementTypeOrSelf(source));
}

Value exchange(ImplicitLocOpBuilder &b, Value source, Type result) {
  ArrayRef<int64_t> shape = tile::shapeOf(source.getType());
  bool reshapes = shape != tile::shapeOf(result);
  if (reshapes || shape.empty())
    return sm::ReadOp::create(b, result, written(b, source, plainBufferFor(source)), reshapes);
  const sm::Layout &layout = sm::layoutOf(source.getType());
  auto runAlong = [&](int axis) { return layout.warpRunAlong(axis, sm::vectorBytes); };
  int inner = shape.size() - 1;
  for (int axis : llvm::seq<int>(shape.size()))
    inner = runAlong(axis) > runAlong(inner) ? axis : inner;
  auto type = sm::BufferType::swizzled(shape, getElementTypeOrSelf(result), inner);
  return sm::ReadOp::create(b, result, written(b, source, type));
}

/// Gives every copy of `value` what the first one holds.
void shareFirstCopy(Value value) {
  if (isa<TensorType>(value.getType())) {
    const sm::Layout &layout = sm::layoutOf(value.getType());
    if (llvm::none_of(llvm::concat<const sm::Digit>(layout.lanes, layout.warps),
                      [](const sm::Digit &digit) { return digit.copies(); }))
      return;
  }
  auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
  if (uses.empty())
    return;
  ImplicitLocOpBuilder b(value.getLoc(), value.getDefiningOp()->getNextNode());
  Value shared = exchange(b, value, value.getType());
  for (OpOperand *use : uses)
    use->set(shared);
}

/// Threads that read a scalar while another program writes it might disagree. If that could make
/// them part ways, some would wait at a barrier for ever.
void shareDecidingLoads(func::FuncOp kernel) {
  SmallVector<Value> decisions;
  kernel.walk([&](Operation *op) {
    if (isa<scf::IfOp, scf::ConditionOp>(op))
      decisions.push_back(op->getOperand(0));
    else if (auto loop = dyn_cast<scf::ForOp>(op))
      decisions.push_back(loop.getInductionVar());
  });
  for (Operation *op : sourcesOf(decisions))
    if (auto load = dyn_cast<tile::LoadOp>(op); load && !isConstant(load.getView()))
      shareFirstCopy(load);
}

/// Gathers from a part of the source's longest axis at a time. Each round's indices are moved so
/// that they are inside its buffer only if their elements are, and later rounds override earlier.
Value gatherInRounds(ImplicitLocOpBuilder &b, tile::GatherOp gather, int64_t rounds) {
  SmallVector<int64_t> shape(gather.getSource().getType().getShape());
  size_t axis = llvm::max_element(shape) - shape.begin();
  int64_t extent = shape[axis];
  shape[axis] = llvm::divideCeilSigned(extent, rounds);
  auto type = sm::BufferType::plain(shape, getElementTypeOrSelf(gather.getType()));
  Value index = gather.getIndices()[axis], result;
  for (int64_t next = 0; next < extent; next += shape[axis]) {
    sm::Coordinates corner(shape.size(), 0);
    corner[axis] = std::min(next, extent - shape[axis]); // The last round ends with the tile.
    Value first = arith::ConstantIntOp::create(b, corner[axis], 64);
    if (isa<TensorType>(index.getType()))
      first = tile::SplatOp::create(b, index.getType(), first);
    SmallVector<Value> indices = gather.getIndices();
    indices[axis] = arith::SubIOp::create(b, index, first);
    Value buffer = written(b, gather.getSource(), type, b.getDenseI64ArrayAttr(corner));
    Value part = sm::GatherOp::create(b, gather.getType(), buffer, indices);
    result = !result ? part
                     : arith::SelectOp::create(
                           b, arith::CmpIOp::create(b, arith::CmpIPredicate::sge, index, first),
                           part, result);
  }
  return result;
}

void lowerGathers(func::FuncOp kernel) {
  DenseMap<Value, Value> buffers;
  kernel.walk([&](tile::GatherOp gather) {
    ImplicitLocOpBuilder b(gather.getLoc(), gather);
    Value source = gather.getSource();
    // Several tiles may be gathered from at once, so each gets only a part of the memory.
    int64_t rounds = llvm::divideCeilSigned(plainBufferFor(source).bytes(),
                                            sm::targetOf(kernel).sharedBytes / 4);
    if (rounds > 1) {
      gather.replaceAllUsesWith(gatherInRounds(b, gather, rounds));
      return gather.erase();
    }
    auto [known, isNew] = buffers.try_emplace(source);
    if (isNew) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointAfterValue(source);
      known->second = written(b, source, plainBufferFor(source));
    }
    gather->replaceAllUsesWith(
        sm::GatherOp::create(b, gather.getType(), known->second, gather.getIndices()));
    gather.erase();
  });
}

void splitAcrossWarps(tile::ReduceOp reduce) {
  RankedTensorType type = reduce.getSource().getType();
  const sm::Layout &layout = sm::layoutOf(type);
  int axis = reduce.getAxis();
  const sm::Layout rest = layout.mapAxes([&](int other) { return other == axis ? -1 : other; });

  // Each warp along the axis leaves one partial result.
  sm::Layout partial = rest;
  int64_t count = 1;
  for (auto [digit, before] : llvm::zip(partial.warps, layout.warps))
    if (before.axis == axis) {
      digit = {axis, count, before.radix};
      count *= before.radix;
    }
  if (count == 1)
    return;

  // Then every warp takes all of them, on the lanes that the first step freed.
  sm::Layout gathered = rest;
  int64_t stride = 1;
  for (auto [digit, before] : llvm::zip(gathered.lanes, layout.lanes))
    if (before.axis == axis && stride < count) {
      digit = {axis, stride};
      stride *= 2;
    }
  sm::appendDigits(gathered.registers, axis, stride, llvm::divideCeilSigned(count, stride));

  SmallVector<int64_t> shape(type.getShape());
  shape[axis] = count;
  type = type.clone(shape);
  ImplicitLocOpBuilder b(reduce.getLoc(), reduce);
  Value partials = sm::WarpReduceOp::create(b, sm::withLayout(type, partial), reduce.getKind(),
                                            reduce.getSource(), axis);
  reduce.getSourceMutable().assign(exchange(b, partials, sm::withLayout(type, gathered)));
}

bool movesData(Operation *op) {
  if (auto convert = dyn_cast<sm::ConvertOp>(op))
    return !sm::layoutOf(convert.getSource().getType()).shufflesTo(sm::layoutOf(convert.getType()));
  return isa<tile::ReshapeOp>(op) && !sourceAxesOf(op);
}

struct LowerExchanges : impl::LowerExchangesBase<LowerExchanges> {
  void runOnOperation() override {
    shareDecidingLoads(getOperation());
    lowerGathers(getOperation());
    getOperation().walk([](Operation *op) {
      if (auto atomic = dyn_cast<tile::AtomicOp>(op))
        return shareFirstCopy(atomic);
      if (auto reduce = dyn_cast<tile::ReduceOp>(op))
        return splitAcrossWarps(reduce);
      if (!movesData(op))
        return;
      ImplicitLocOpBuilder b(op->getLoc(), op);
      op->getResult(0).replaceAllUsesWith(exchange(b, op->getOperand(0), op->getResultTypes()[0]));
      op->erase();
    });
  }
};

} // namespace
} // namespace tilec
