//===- LowerExchanges.cpp - Move data between threads by shared memory ----===//
//
// There is one path: write a buffer in one layout, and read it in another. It
// serves a conversion that shuffles cannot make, a reshape that moves elements
// between threads, a gather, a value that only one thread may fetch (such as
// an atomic's result), and the middle of a reduction across warps:
//
//   reduce x  =>  reduce(exchange(partial_reduce x))
//
// LowerScans.cpp splits a scan likewise.
// A large tile takes that path in rounds, a part at a time.
// The barriers between write and read are left to `sm-place-barriers`.
//
//===----------------------------------------------------------------------===//
#include "dialects/tile/Scans.h"
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Remarks.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Shapes.h"
#include "passes/map/LowerScans.h"
#include "passes/map/Partials.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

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

int64_t sharedBytesFor(Value value) {
  return sm::targetOf(value.getParentBlock()->getParentOp()).sharedBytes;
}

/// The shape of as much of `source` as one round takes. Several tiles may be gathered from at once,
/// so each gets only a quarter of the memory.
SmallVector<int64_t> partOf(Value source) {
  SmallVector<int64_t> shape(tile::shapeOf(source.getType()));
  int64_t room = sharedBytesFor(source) / 4 / sm::bytesOf(getElementTypeOrSelf(source));
  while (llvm::product_of(shape) > room) {
    int64_t rounds = llvm::divideCeilSigned(llvm::product_of(shape), room);
    int64_t &longest = *llvm::max_element(shape);
    longest = llvm::divideCeilSigned(longest, rounds);
  }
  return shape;
}

Value constantLike(ImplicitLocOpBuilder &b, Value like, int64_t number) {
  Value scalar = arith::ConstantIntOp::create(b, getElementTypeOrSelf(like), number);
  return isa<TensorType>(like.getType()) ? tile::SplatOp::create(b, like.getType(), scalar)
                                         : scalar;
}

/// Gathers from one `part` of the source at a time. Each round's indices are moved so that they are
/// inside its buffer only if their elements are, and later rounds override earlier.
Value gatherInRounds(ImplicitLocOpBuilder &b, Value source, ArrayRef<int64_t> part,
                     ValueRange indices, Type type) {
  ArrayRef<int64_t> shape = tile::shapeOf(source.getType());
  remark(kernelOf(b.getBlock()->getParentOp()), b.getLoc(),
         "this tile goes through shared memory in several rounds",
         tooLarge("it is rearranged, and is too large to go at once"));
  SmallVector<int64_t> counts;
  for (auto [extent, step] : llvm::zip(shape, part))
    counts.push_back(llvm::divideCeilSigned(extent, step));
  auto bufferType = sm::BufferType::plain(part, getElementTypeOrSelf(type));
  Value result;
  for (int64_t round : llvm::seq(llvm::product_of(counts))) {
    SmallVector<int64_t> corner = delinearize(round, computeStrides(counts));
    SmallVector<Value> moved(indices), reached;
    for (auto [first, index, extent, step] : llvm::zip(corner, moved, shape, part)) {
      if (first == 0)
        continue;
      first = std::min(first * step, extent - step); // The last round ends with the tile.
      Value start = constantLike(b, index, first);
      reached.push_back(arith::CmpIOp::create(b, arith::CmpIPredicate::sge, index, start));
      index = arith::SubIOp::create(b, index, start);
    }
    Value buffer = written(b, source, bufferType, b.getDenseI64ArrayAttr(corner));
    Value found = sm::GatherOp::create(b, type, buffer, moved);
    for (Value condition : reached)
      found = arith::SelectOp::create(b, condition, found, result);
    result = found;
  }
  return result;
}

/// For each element of a tile of `type`, its coordinates once that is reshaped to `shape`.
SmallVector<Value> coordinatesIn(ImplicitLocOpBuilder &b, RankedTensorType type,
                                 ArrayRef<int64_t> shape) {
  SmallVector<Value> coordinates;
  for (int axis : llvm::seq<int>(type.getRank()))
    coordinates.push_back(tile::IotaOp::create(b, type.clone(b.getI64Type()), axis));
  if (type.getShape() == shape)
    return coordinates;
  Value position = constantLike(b, coordinates[0], 0);
  for (auto [coordinate, extent] : llvm::zip(coordinates, type.getShape()))
    position = arith::AddIOp::create(
        b, arith::MulIOp::create(b, position, constantLike(b, position, extent)), coordinate);
  coordinates.resize(shape.size());
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    Value extent = constantLike(b, position, shape[axis]);
    coordinates[axis] = arith::RemUIOp::create(b, position, extent);
    position = arith::DivUIOp::create(b, position, extent);
  }
  coordinates[0] = position;
  return coordinates;
}

Value exchange(ImplicitLocOpBuilder &b, Value source, Type result) {
  ArrayRef<int64_t> shape = tile::shapeOf(source.getType());
  if (plainBufferFor(source).bytes() > sharedBytesFor(source) / 2) {
    SmallVector<int64_t> part = partOf(source);
    part.back() |= 1; // Rows of an odd length spread a column over the banks.
    return gatherInRounds(b, source, part, coordinatesIn(b, cast<RankedTensorType>(result), shape),
                          result);
  }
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

/// Where a tile's only gather has a constant index, each warp first drops what it can of the rest.
void thinSource(ImplicitLocOpBuilder &b, tile::GatherOp gather) {
  if (llvm::count_if(gather.getSource().getUsers(), llvm::IsaPred<tile::GatherOp>) > 1)
    return;
  for (auto [axis, index] : llvm::enumerate(gather.getIndicesMutable())) {
    auto constant = dyn_cast_or_null<IntegerAttr>(splatConstantOf(index.get()));
    int64_t at = constant ? constant.getInt() : -1, span = warpSpanOf(gather.getSource(), axis);
    if (at < 0 || at >= gather.getSource().getType().getDimSize(axis) || span == 1)
      continue;
    gather.getSourceMutable().assign(pickFromSpans(b, gather.getSource(), axis, at % span));
    index.set(constantLike(b, index.get(), at / span));
  }
}

void lowerGathers(func::FuncOp kernel) {
  DenseMap<Value, Value> buffers;
  kernel.walk([&](tile::GatherOp gather) {
    ImplicitLocOpBuilder b(gather.getLoc(), gather);
    if (auto step = dyn_cast<NameLoc>(b.getLoc()); step && step.getName() == tile::scanStepName)
      remark(kernel, step.getChildLoc(),
             "each step of this scan or reduction goes through shared memory",
             {"`combine` does more than work element by element on its arguments",
              "pass what else it needs in the tuple"});
    thinSource(b, gather);
    Value source = gather.getSource();
    if (auto part = partOf(source); ArrayRef(part) != tile::shapeOf(source.getType())) {
      gather.replaceAllUsesWith(
          gatherInRounds(b, source, part, gather.getIndices(), gather.getType()));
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

/// The blocks of a cluster can signal to each other only in whole words.
Value exchangeAsWords(ImplicitLocOpBuilder &b, Value source, RankedTensorType result) {
  auto type = cast<RankedTensorType>(source.getType());
  Type bits = b.getIntegerType(type.getElementTypeBitWidth()), word = b.getI32Type();
  Value sent = arith::ExtUIOp::create(b, type.clone(word),
                                      b.createOrFold<arith::BitcastOp>(type.clone(bits), source));
  Value received =
      arith::TruncIOp::create(b, result.clone(bits), exchange(b, sent, result.clone(word)));
  return b.createOrFold<arith::BitcastOp>(result, received);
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
  if (Operation *loop = loopAround(reduce);
      loop && axis == 0 && type.getRank() == 2 &&
      llvm::any_of(sourcesOf(reduce.getSource()), [&](Operation *source) {
        return isa<sm::WgmmaOp>(source) && loop->isAncestor(source) &&
               source->getResultTypes()[0] == type;
      }))
    remark(reduce, "this reduction goes through shared memory on each iteration",
           {"it runs down the columns of a product, whose rows are spread over the warps",
            "transpose the product, as in `b.T @ a.T`, and reduce its rows", true});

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
  Value partials = sm::PartialReduceOp::create(b, sm::withLayout(type, partial), reduce.getKind(),
                                               reduce.getSource(), axis);
  type = cast<RankedTensorType>(sm::withLayout(type, gathered));
  bool isNarrow = sm::clusterOf(reduce) > 1 && type.getElementTypeBitWidth() < 32;
  reduce.getSourceMutable().assign(isNarrow ? exchangeAsWords(b, partials, type)
                                            : exchange(b, partials, type));
}

bool movesData(Operation *op) {
  if (auto convert = dyn_cast<sm::ConvertOp>(op)) {
    const sm::Layout &from = sm::layoutOf(convert.getSource().getType());
    const sm::Layout &to = sm::layoutOf(convert.getType());
    // Bytes go four to a shuffle, so a second round of those is cheaper than a barrier.
    return convert.getType().getElementType().isInteger(8) ? !from.tradesTo(to)
                                                           : !from.shufflesTo(to);
  }
  return isa<tile::ReshapeOp>(op) && !sourceAxesOf(op) && !reshapesInPlace(op);
}

struct LowerExchanges : impl::LowerExchangesBase<LowerExchanges> {
  void runOnOperation() override {
    shareDecidingLoads(getOperation());
    getOperation().walk(orderReductions);
    getOperation().walk(lowerScan);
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
