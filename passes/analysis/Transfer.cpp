//===- Transfer.cpp - A load, seen as a copy to shared memory -------------===//
#include "passes/analysis/Transfer.h"

#include "passes/analysis/Access.h"
#include "passes/analysis/AffineMasks.h"
#include "passes/analysis/Elements.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Shapes.h"
#include "passes/analysis/Steps.h"

#include <numeric>

using namespace mlir;

namespace tilec {
namespace {

constexpr int64_t whole = Steps::whole;
/// Every thread of a copy works its map out again.
constexpr size_t largestMap = 200;
/// A mask may share its parts exponentially often.
constexpr int deepestBound = 8;

/// Whether `op` passes an affine bound along `axis` of its operands on to its result.
bool passesBound(Operation *op, int axis, int depth) {
  return axis >= 0 && depth < deepestBound &&
         (isa_and_present<arith::AndIOp>(op) || sourceAxesOf(op));
}

int operandAxisOf(Operation *op, int axis) {
  std::optional<SmallVector<int>> axes = sourceAxesOf(op);
  return axes ? (*axes)[axis] : axis;
}

tile::BelowOp boundAlong(Value mask, int axis) {
  auto below = mask.getDefiningOp<tile::BelowOp>();
  return below && axis >= 0 && below.getSlopes()[axis] == 1 ? below : nullptr;
}

/// The length of the runs along `axis` in which what passes `mask` comes before what does not.
int64_t prefixRunOf(Value mask, int axis, int depth = 0) {
  if (boundAlong(mask, axis))
    return whole;
  Operation *op = mask.getDefiningOp();
  if (!passesBound(op, axis, depth))
    return stepsOf(mask, axis).constancy();
  int64_t run = whole;
  for (Value operand : op->getOperands())
    run = std::min(run, prefixRunOf(operand, operandAxisOf(op, axis), depth + 1));
  return run;
}

/// How many elements of such a run pass `mask`, from `position` on; or null.
Value buildPassing(ImplicitLocOpBuilder &b, Elements &elements, Value mask,
                   const Position &position, int axis, int depth = 0) {
  auto number = [&](int64_t value) { return arith::ConstantIntOp::create(b, value, 64); };
  if (tile::BelowOp below = boundAlong(mask, axis)) {
    Value bound = arith::MaxSIOp::create(b, below.getBound(), number(-2 * whole));
    bound = arith::MinSIOp::create(b, bound, number(2 * whole));
    return arith::SubIOp::create(b, bound, elements.weigh(below, position, below.getSlopes()));
  }
  Operation *op = mask.getDefiningOp();
  if (!passesBound(op, axis, depth)) {
    Value passes = elements.at(mask, position);
    Value all = number(whole), none = number(0);
    return passes ? arith::SelectOp::create(b, passes, all, none) : Value();
  }
  if (sourceAxesOf(op))
    return buildPassing(b, elements, op->getOperand(0), elements.inSourceOf(op, position),
                        operandAxisOf(op, axis), depth + 1);
  Value left = buildPassing(b, elements, op->getOperand(0), position, axis, depth + 1);
  Value right = buildPassing(b, elements, op->getOperand(1), position, axis, depth + 1);
  return left && right ? arith::MinSIOp::create(b, left, right) : Value();
}

std::optional<AxisMatch> loadAxisOf(Operation *reshape, int axis) {
  return reshape ? matchAxis(reshape, axis) : AxisMatch{axis, whole};
}

} // namespace

std::optional<Transfer> Transfer::of(Value tile, bool mayBeUnaligned) {
  Transfer found;
  found.tile = tile;
  found.reshape = tile.getDefiningOp<tile::ReshapeOp>();
  found.load = (found.reshape ? found.reshape->getOperand(0) : tile).getDefiningOp<tile::LoadOp>();
  if (!found.load || found.load.getOther() || !isa<TensorType>(found.load.getType()))
    return std::nullopt;
  if (Access access(found.load); !found.reshape && !found.load.getMask() && access.isWindow()) {
    found.window = access.window;
    found.contiguous = access.likelyContiguousAxis();
    return found;
  }
  Region map;
  if (isFrugal(found.load) || !found.findBoxes(mayBeUnaligned) || !found.buildMap(map))
    return std::nullopt;
  found.findStack();
  return found;
}

/// Takes the load's axes that make the rows, from the innermost out, for as long as each steps by
/// one along an axis of the tensor that is its own.
void Transfer::findStack() {
  if (!reshape || load.getMask() || box.size() != 2)
    return;
  Access access(load);
  int64_t rows = tile::shapeOf(tile.getType())[1 - contiguous];
  std::optional<AxisMatch> innermost = matchAxis(reshape, 1 - contiguous);
  for (int source = innermost ? innermost->source : -1; source >= 0; --source) {
    int64_t extent = access.shape[source];
    SmallVector<int> moving;
    bool isWindow = extent <= sm::maxBoxExtent && rows % (llvm::product_of(heights) * extent) == 0;
    for (auto [number, index, along] : llvm::enumerate(access.indices, access.window)) {
      Steps steps = along == source ? Steps{1, whole, 1} : stepsOf(index, source);
      if (steps.constancy() >= extent)
        continue;
      moving.push_back(number);
      isWindow &= steps.stride == 1 && steps.run >= extent &&
                  !llvm::is_contained(stacks, moving.back()) &&
                  moving.back() != factsOf(access.view).unitAxis;
    }
    if (extent == 1)
      continue;
    if (!isWindow || moving.size() != 1)
      break;
    stacks.push_back(moving[0]);
    heights.push_back(extent);
  }
  if (stacks.size() < 2) {
    stacks.clear();
    heights.clear();
  }
}

void Transfer::followAxis(int axis, int source) {
  Access access(load);
  for (auto [number, index, along] : llvm::enumerate(access.indices, access.window)) {
    Steps steps = along == source ? Steps{1, whole, alignmentOf(index)} : stepsOf(index, source);
    bool isGathered = llvm::is_contained(gathered, static_cast<int>(number));
    bool isWindow = steps.stride == 1 && window[number] < 0;
    if (isWindow)
      window[number] = axis;
    if (isGathered)
      box[axis] = std::min(box[axis], isWindow ? steps.run : steps.constancy());
    if (isWindow && static_cast<int>(number) == access.rowAxis()) {
      contiguous = axis;
      firstAlignment = steps.divisor;
    }
  }
}

bool Transfer::findBoxes(bool mayBeUnaligned) {
  Access access(load);
  ArrayRef<int64_t> shape = tile::shapeOf(tile.getType());
  int rank = shape.size();
  SmallVector<int> sources(rank, -1), kept; // The load's axes that stay whole axes of the tile.
  box.assign(rank, whole);
  for (int axis : llvm::seq(rank)) {
    std::optional<AxisMatch> match = loadAxisOf(reshape, axis);
    if (shape[axis] == 1)
      continue;
    if (!match)
      return false;
    sources[axis] = match->source;
    box[axis] = match->run;
    if (match->run == whole)
      kept.push_back(match->source);
  }
  for (auto [number, index, along] : llvm::enumerate(access.indices, access.window))
    if (isa<TensorType>(index.getType()) ||
        (along >= 0 && access.shape[along] > 1 && !llvm::is_contained(kept, along)))
      gathered.push_back(number);
  window.assign(access.indices.size(), -1);
  for (int axis : llvm::reverse(llvm::seq(rank)))
    if (sources[axis] >= 0)
      followAxis(axis, sources[axis]);

  Value mask = load.getMask();
  if (contiguous < std::max(rank - 2, 0) || llvm::count(window, contiguous) != 1)
    return false;
  if (mask)
    box[contiguous] = std::min(box[contiguous], prefixRunOf(mask, sources[contiguous]));
  for (auto [part, extent, source] : llvm::zip_equal(box, shape, sources)) {
    part = part >= extent ? extent : std::gcd(part, extent);
    cuts |= mask && stepsOf(mask, source).constancy() < part;
  }
  int64_t width = sm::vectorBytes / sm::bytesOf(access.element);
  return (factsOf(access.view).aligned ? firstAlignment >= width : mayBeUnaligned) &&
         box[contiguous] % width == 0;
}

bool Transfer::buildMap(Region &map) const {
  Access access(load);
  ImplicitLocOpBuilder b(load.getLoc(), load.getContext());
  Block &body = map.emplaceBlock();
  b.setInsertionPointToEnd(&body);
  Position position;
  for (size_t axis = 0; axis < box.size(); ++axis)
    position.push_back(body.addArgument(b.getI64Type(), load.getLoc()));
  Elements elements(&body);
  if (reshape)
    position = elements.inSourceOf(reshape, position);
  SmallVector<Value> results;
  for (int axis : gathered) {
    int along = access.window[axis];
    results.push_back(along < 0 ? elements.at(access.indices[axis], position)
                                : arith::AddIOp::create(b, access.indices[axis], position[along]));
  }
  if (std::optional<AxisMatch> inner = loadAxisOf(reshape, contiguous); inner && load.getMask())
    results.push_back(buildPassing(b, elements, load.getMask(), position, inner->source));
  if (llvm::is_contained(results, Value()) || body.getOperations().size() > largestMap)
    return false;
  sm::YieldOp::create(b, results);
  return true;
}

sm::CopyOp Transfer::copyTo(Value buffer, ArrayRef<int64_t> wanted) const {
  ImplicitLocOpBuilder b(load.getLoc(), load);
  SmallVector<Value> indices(load.getIndices());
  if (!isMapped())
    return sm::CopyOp::create(b, load.getView(), indices, buffer, window, wanted);
  for (int axis : gathered)
    indices[axis] = arith::ConstantIntOp::create(b, 0, 64);
  bool isGuarded = cuts && !affinePartsOf(load.getMask()).empty();
  auto copy = sm::CopyOp::create(
      b, load.getView(), indices, buffer, isGuarded ? buildIsAll(b, load.getMask(), true) : Value(),
      window, tile::shapeOf(tile.getType()), sm::Engine::Threads, b.getDenseI64ArrayAttr(box),
      gathered.empty() ? nullptr : b.getDenseI32ArrayAttr(gathered), cuts,
      stacks.empty() ? nullptr : b.getDenseI32ArrayAttr(stacks),
      stacks.empty() ? nullptr : b.getDenseI64ArrayAttr(heights));
  [[maybe_unused]] bool isBuilt = buildMap(copy.getMap());
  assert(isBuilt && "`of` has built the same map");
  return copy;
}

} // namespace tilec
