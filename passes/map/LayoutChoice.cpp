//===- LayoutChoice.cpp - Deciding the layout of every tile ---------------===//
#include "passes/map/LayoutChoice.h"

#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Shapes.h"
#include "passes/map/ProductLayouts.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec {

static bool isTile(Value value) { return isa<TensorType>(value.getType()); }

/// Recomputing recurses, so it stops this many ops deep.
constexpr int longestRecomputed = 200;

static bool isTensorCore(Operation *op) { return isa<sm::WgmmaOp, sm::MmaOp>(op); }

/// Vectors as long as `widest`, unless that would leave threads idle.
static sm::Layout spread(ArrayRef<int64_t> shape, int inner, int64_t widest, int numWarps) {
  uint64_t share = llvm::divideCeil(llvm::product_of(shape), numWarps * sm::warpSize);
  return sm::Layout::blocked(shape, inner, std::min<int64_t>(widest, llvm::PowerOf2Ceil(share)),
                             numWarps);
}

/// A thread can hold this many copies of each element, as of a word that it unpacks.
constexpr int64_t mostRepeats = 8;

/// How often each element stands in `tile`, if it is a broadcast; or else more than `mostRepeats`.
static int64_t repeatsOf(Value tile) {
  auto broadcast = tile.getDefiningOp<tile::BroadcastOp>();
  if (!broadcast)
    return mostRepeats + 1;
  return std::min(mostRepeats + 1, broadcast.getType().getNumElements() /
                                       broadcast.getSource().getType().getNumElements());
}

/// Where tiles like `tile` are reduced only along one axis, and their shuffles would outnumber a
/// thread's elements, lanes go from that axis to the others. A warp still covers whole lines.
static sm::Layout withFewerShuffles(sm::Layout layout, Value tile, ArrayRef<int> reducedAxes) {
  if (reducedAxes.empty() || !llvm::all_equal(reducedAxes))
    return layout;
  auto isReduced = [&](const sm::Digit &digit) { return digit.axis == reducedAxes[0]; };
  while (true) {
    auto lane = llvm::find_if(llvm::reverse(layout.lanes), isReduced);
    auto *row = llvm::find_if(layout.registers, [&](const sm::Digit &digit) {
      return !isReduced(digit) && digit.radix == 2;
    });
    int64_t shuffles = std::ssize(reducedAxes) * llvm::count_if(layout.lanes, isReduced) *
                       layout.withoutAxis(reducedAxes[0]).numRegisters();
    if (shuffles <= layout.numRegisters() || row == layout.registers.end() ||
        !isReduced(layout.registers[0]) ||
        lane->stride * sm::bytesOf(getElementTypeOrSelf(tile)) < sm::lineBytes)
      return layout;
    std::swap(*lane, *row);
  }
}

/// For each shape, an axis along which it is reduced and the result spread out again.
static DenseMap<ArrayRef<int64_t>, int> normalisedAxesOf(func::FuncOp kernel) {
  DenseMap<ArrayRef<int64_t>, int> axes;
  DenseMap<Value, tile::ReduceOp> origins;
  kernel.walk([&](Operation *op) {
    if (auto reduce = dyn_cast<tile::ReduceOp>(op))
      origins[reduce] = reduce;
    else if (op->hasTrait<OpTrait::Elementwise>() || sourceAxesOf(op))
      for (Value operand : op->getOperands())
        if (tile::ReduceOp origin = origins.lookup(operand)) {
          ArrayRef<int64_t> shape = origin.getSource().getType().getShape();
          if (tile::shapeOf(op->getResultTypes()[0]) == shape)
            axes.try_emplace(shape, origin.getAxis());
          else
            origins[op->getResult(0)] = origin;
        }
  });
  return axes;
}

/// A tile that is normalised across its rows keeps its warps off `axis`. It takes shorter vectors,
/// down to a word, if each thread then has all of that axis to itself.
static sm::Layout withWarpsAcross(sm::Layout layout, Operation *op, int axis, int numWarps) {
  Access access(op);
  int inner = access.likelyContiguousAxis();
  if (axis == inner)
    return layout;
  int64_t each = llvm::bit_floor<uint64_t>(access.shape[inner] / (numWarps * sm::warpSize));
  if (each * sm::bytesOf(access.element) >= 4)
    layout = spread(access.shape, inner, std::min(each, access.vectorWidth()), numWarps);
  int64_t run = layout.runAlong(inner);
  for (sm::Digit &warp : layout.warps) {
    auto *other = llvm::find_if(layout.registers, [&](const sm::Digit &digit) {
      return digit.axis != axis && digit.radix == 2 && (digit.axis != inner || digit.stride > run);
    });
    if (warp.axis == axis && warp.radix == 2 && other != layout.registers.end())
      std::swap(warp, *other);
  }
  return layout;
}

/// Whether `reduce` sums the rows of a matrix times a vector.
static bool multipliesVector(tile::ReduceOp reduce) {
  Operation *product = reduce.getSource().getDefiningOp();
  return isa_and_present<arith::MulFOp>(product) &&
         llvm::any_of(product->getOperands(), [&](Value factor) {
           auto repeated = factor.getDefiningOp<tile::BroadcastOp>();
           return repeated && repeated.getSource().getType().getDimSize(reduce.getAxis()) > 1;
         });
}

/// Where warps share rows along `axis` anyway, all of them do. Each thread then has several rows,
/// and so less of the vector that they are multiplied by.
static sm::Layout withWarpsAlong(sm::Layout layout, int axis) {
  auto isAlong = [&](const sm::Digit &digit) { return digit.axis == axis && digit.radix == 2; };
  if (llvm::none_of(layout.warps, isAlong))
    return layout;
  int64_t run = layout.runAlong(axis);
  for (sm::Digit &warp : layout.warps) {
    auto *column = llvm::find_if(layout.registers, [&](const sm::Digit &digit) {
      return isAlong(digit) && digit.stride > run;
    });
    if (warp.axis != axis && !warp.copies() && warp.radix == 2 && column != layout.registers.end())
      std::swap(warp, *column);
  }
  return layout;
}

/// The layout of the result of `op`, if it rearranges or reduces a tile in `source` for free.
static std::optional<sm::Layout> resultLayout(Operation *op, const sm::Layout &source) {
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    return source.withoutAxis(reduce.getAxis());
  auto axes = sourceAxesOf(op);
  if (!axes || isa<tile::BroadcastOp>(op))
    return std::nullopt;
  sm::Layout result = source.mapAxes([&](int axis) {
    const int *found = llvm::find(*axes, axis);
    return found == axes->end() ? -1 : found - axes->begin();
  });
  // Padding along a unit axis that is dropped would pass for copies.
  return LayoutChoice::operandLayout(op, result) == source ? std::optional(result) : std::nullopt;
}

static std::optional<sm::Layout> acrossReshape(Operation *op, const sm::Layout &source) {
  auto reshape = dyn_cast<tile::ReshapeOp>(op);
  return reshape && !sourceAxesOf(op)
             ? source.reshaped(tile::shapeOf(reshape.getSource().getType()),
                               reshape.getType().getShape())
             : std::nullopt;
}

sm::Layout LayoutChoice::operandLayout(Operation *op, const sm::Layout &result) {
  auto axes = sourceAxesOf(op);
  return axes ? result.mapAxes([&](int axis) { return (*axes)[axis]; }) : result;
}

LayoutChoice::LayoutChoice(func::FuncOp kernel) : numWarps(sm::numWarpsOf(kernel)) {
  kernel.walk([&](Operation *op) {
    bool isCheap = op->hasTrait<OpTrait::Elementwise>() || sourceAxesOf(op) ||
                   isa<tile::IotaOp, tile::SplatOp, tile::BelowOp, arith::ConstantOp>(op);
    int depth = 0;
    for (Value operand : op->getOperands())
      if (isTile(operand))
        depth = std::max(depth, free.lookup_or(operand, longestRecomputed) + 1);
    if (isCheap && op->getNumResults() == 1 && isTile(op->getResult(0)) &&
        depth <= longestRecomputed)
      free[op->getResult(0)] = depth;
    else
      tie(op);
  });
  // In program order, so that the result does not depend on addresses.
  kernel.walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      if (Value target = targets.lookup(&operand)) {
        neighbours[leaderOf(target)].push_back(operand.get());
        neighbours[leaderOf(operand.get())].push_back(target);
      }
  });
  seed(kernel);
}

/// Records which operands and region arguments of `op` share a layout with which tile.
void LayoutChoice::tie(Operation *op) {
  auto feed = [&](MutableArrayRef<OpOperand> operands, ValueRange tiles) {
    for (auto [operand, tile] : llvm::zip(operands, tiles))
      if (isTile(operand.get()))
        targets[&operand] = tile;
  };
  auto follow = [&](ValueRange arguments) {
    for (auto [argument, result] : llvm::zip(arguments, op->getResults())) {
      leaders[argument] = result;
      followers[result].push_back(argument);
    }
  };
  auto feedAll = [&](Value tile) {
    feed(op->getOpOperands(), SmallVector<Value>(op->getNumOperands(), tile));
  };
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    feed(loop.getInitsMutable(), loop.getResults());
    follow(loop.getRegionIterArgs());
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    feed(loop->getOpOperands(), loop.getBeforeArguments());
    follow(loop.getAfterArguments());
  } else if (isa<scf::YieldOp>(op)) {
    auto loop = dyn_cast<scf::WhileOp>(op->getParentOp());
    feed(op->getOpOperands(), loop ? ValueRange(loop.getBeforeArguments())
                                   : ValueRange(op->getParentOp()->getResults()));
  } else if (isa<scf::ConditionOp>(op)) {
    feed(op->getOpOperands().drop_front(), op->getParentOp()->getResults());
  } else if (isa<tile::GatherOp>(op)) {
    feed(op->getOpOperands().drop_front(),
         SmallVector<Value>(op->getNumOperands(), op->getResult(0)));
  } else if (isTensorCore(op) || isa<sm::FmaProductOp>(op)) {
    feed(op->getOpOperands().take_back(), op->getResults());
  } else if (auto store = dyn_cast<tile::StoreOp>(op)) {
    feedAll(store.getValue());
  } else if (op->hasTrait<OpTrait::Elementwise>() ||
             isa<tile::LoadOp, tile::AtomicOp, tile::ScanOp, sm::WaitOp>(op)) {
    feedAll(op->getResult(0));
    for (Value other : op->getResults().drop_front())
      follow(other);
  }
}

void LayoutChoice::seed(func::FuncOp kernel) {
  SmallVector<Operation *> products;
  kernel.walk([&](Operation *op) {
    if (isTensorCore(op) || isa<sm::FmaProductOp>(op))
      products.push_back(op);
  });
  // Tensor cores go first, since they can work in no other layout.
  for (bool isFixed : {true, false}) {
    for (Operation *product : products)
      if (auto layout = isTensorCore(product) == isFixed ? accumulatorOf(product) : std::nullopt)
        choose(product->getResult(0), *layout);
    flood(/*crossesReshapes=*/isFixed);
  }
  for (Operation *product : products)
    if (isTile(product->getOperand(0)))
      choose(product->getOperand(0), lhsLayoutOf(product));
  flood(/*crossesReshapes=*/true);

  struct Seed {
    Value tile;
    Operation *access;
    size_t position;
    auto rank() const {
      auto type = cast<TensorType>(tile.getType());
      return std::tuple(-type.getNumElements(), !access, repeatsOf(tile),
                        type.getElementTypeBitWidth(), position);
    }
  };
  SmallVector<Seed> seeds;
  DenseMap<ArrayRef<int64_t>, SmallVector<int>> reductions; // The axes, for each shape.
  DenseMap<ArrayRef<int64_t>, int> depths;                  // Of products with a vector.
  kernel.walk([&](Operation *op) {
    if (auto reduce = dyn_cast<tile::ReduceOp>(op)) {
      reductions[reduce.getSource().getType().getShape()].push_back(reduce.getAxis());
      if (multipliesVector(reduce))
        depths[reduce.getSource().getType().getShape()] = reduce.getAxis();
    }
    if (auto store = dyn_cast<tile::StoreOp>(op); store && isTile(store.getValue()))
      seeds.push_back({store.getValue(), op, seeds.size()});
    for (Value result : op->getResults())
      if (isTile(result))
        seeds.push_back(
            {result, isa<tile::LoadOp, tile::AtomicOp>(op) ? op : nullptr, seeds.size()});
  });
  llvm::sort(seeds, [](const Seed &a, const Seed &b) { return a.rank() < b.rank(); });
  DenseMap<ArrayRef<int64_t>, int> normalised = normalisedAxesOf(kernel);
  for (auto [tile, access, position] : seeds) {
    if (chosen.contains(leaderOf(tile)))
      continue;
    sm::Layout layout = access ? coalesced(access) : chosenFor(tile);
    if (auto kept = !access && repeatsOf(tile) <= mostRepeats ? asLoaded(tile) : std::nullopt;
        kept && kept->numRegisters() <= layout.numRegisters())
      layout = *kept;
    if (auto axis = normalised.find(tile::shapeOf(tile.getType()));
        access && axis != normalised.end())
      layout = withWarpsAcross(layout, access, axis->second, numWarps);
    if (auto depth = depths.find(tile::shapeOf(tile.getType())); depth != depths.end())
      layout = withWarpsAlong(layout, depth->second);
    choose(tile, withFewerShuffles(layout, tile, reductions.lookup(tile::shapeOf(tile.getType()))));
    flood(/*crossesReshapes=*/false);
  }
}

void LayoutChoice::choose(Value tile, const sm::Layout &layout) {
  if (!isTile(tile) || free.contains(tile) || !chosen.try_emplace(leaderOf(tile), layout).second)
    return;
  frontier.push_back(leaderOf(tile));
  firstOfShape.try_emplace(tile::shapeOf(tile.getType()), layout);
}

void LayoutChoice::flood(bool crossesReshapes) {
  for (size_t next = 0; next < frontier.size(); ++next) {
    Value tile = frontier[next];
    sm::Layout layout = chosen[tile];
    for (Value neighbour : neighbours.lookup(tile))
      choose(neighbour, layout);
    if (Operation *op = tile.getDefiningOp(); sourceAxesOf(op))
      choose(op->getOperand(0), operandLayout(op, layout));
    else if (auto reshape = dyn_cast_if_present<tile::ReshapeOp>(op); reshape && crossesReshapes)
      if (auto before = layout.reshaped(reshape.getType().getShape(),
                                        tile::shapeOf(reshape.getSource().getType())))
        choose(reshape.getSource(), *before);
    SmallVector<Value> aliases = followers.lookup(tile);
    aliases.push_back(tile);
    for (Value alias : aliases)
      for (Operation *user : alias.getUsers())
        if (std::optional<sm::Layout> result = resultLayout(user, layout))
          choose(user->getResult(0), *result);
        else if (auto regrouped = crossesReshapes || tile.getDefiningOp<tile::LoadOp>()
                                      ? acrossReshape(user, layout)
                                      : std::nullopt)
          choose(user->getResult(0), *regrouped);
  }
  frontier.clear();
}

Value LayoutChoice::leaderOf(Value tile) const { return leaders.lookup_or(tile, tile); }

sm::Layout LayoutChoice::chosenFor(Value tile) const {
  if (auto found = chosen.find(leaderOf(tile)); found != chosen.end())
    return found->second;
  ArrayRef<int64_t> shape = tile::shapeOf(tile.getType());
  if (auto alike = firstOfShape.find(shape); alike != firstOfShape.end() && free.contains(tile))
    return alike->second;
  return spread(shape, shape.size() - 1, 4, numWarps);
}

sm::Layout LayoutChoice::coalesced(Operation *op) const {
  Access access(op);
  return spread(access.shape, access.likelyContiguousAxis(), access.vectorWidth(), numWarps);
}

/// The layout that `tile` has if its elements stay in the threads that load them.
std::optional<sm::Layout> LayoutChoice::asLoaded(Value tile) const {
  Operation *op = tile.getDefiningOp();
  if (isa_and_present<tile::LoadOp>(op))
    return coalesced(op);
  if (!op || op->getNumOperands() != 1 || !isTile(op->getOperand(0)))
    return std::nullopt;
  std::optional<sm::Layout> layout = asLoaded(op->getOperand(0));
  if (!layout || op->hasTrait<OpTrait::Elementwise>())
    return layout;
  ArrayRef<int64_t> from = tile::shapeOf(op->getOperand(0).getType()),
                    to = tile::shapeOf(tile.getType());
  if (isa<tile::BroadcastOp>(op)) {
    for (int axis : llvm::seq<int>(to.size()))
      if (from[axis] != to[axis])
        sm::appendDigits(layout->registers, axis, layout->covered(axis),
                         llvm::divideCeilSigned(to[axis], layout->covered(axis)));
    return layout;
  }
  return isa<tile::ReshapeOp>(op) && !sourceAxesOf(op) ? layout->reshaped(from, to)
                                                       : resultLayout(op, *layout);
}

/// A layout in which each instruction touches whole sectors: `wanted`, or one that it shuffles to,
/// or else the one that suits `op` best. Any suits a tile that is no more than a line.
sm::Layout LayoutChoice::forAccess(Operation *op, const sm::Layout &wanted) const {
  Access access(op);
  int axis = access.likelyContiguousAxis();
  auto runOf = [&](int64_t bytes) {
    return std::min(bytes / sm::bytesOf(access.element), access.shape[axis]);
  };
  if (wanted.numRegisters() <= 2 &&
      llvm::product_of(access.shape) * sm::bytesOf(access.element) <= sm::lineBytes)
    return wanted;
  // A run that may start anywhere straddles one more sector, so there a longer one is better.
  for (int sectors = factsOf(access.view).aligned ? 1 : 2; sectors > 0; --sectors)
    if (auto near =
            wanted.withWarpRun(axis, access.vectorWidth(), runOf(sectors * sm::sectorBytes)))
      return *near;
  // A row or column that lanes hold copies of is too small to be worth a pass through shared
  // memory.
  bool isSmall = llvm::any_of(wanted.lanes, [](const sm::Digit &digit) { return digit.copies(); });
  int64_t half = runOf(sm::vectorBytes);
  return isSmall && wanted.warpRunAlong(axis, half) >= half ? wanted : coalesced(op);
}

bool LayoutChoice::isRecomputed(Value tile) const {
  return free.contains(tile) || tile.getDefiningOp<tile::BroadcastOp>();
}

sm::Layout LayoutChoice::madeIn(Value tile) const {
  if (isa_and_nonnull<tile::LoadOp, tile::AtomicOp>(tile.getDefiningOp()))
    return forAccess(tile.getDefiningOp(), chosenFor(tile));
  if (auto reduce = tile.getDefiningOp<tile::ReduceOp>())
    return chosenFor(reduce.getSource()).withoutAxis(reduce.getAxis());
  return chosenFor(tile);
}

sm::Layout LayoutChoice::neededBy(OpOperand &operand) const {
  Operation *op = operand.getOwner();
  if (auto store = dyn_cast<tile::StoreOp>(op))
    return free.contains(store.getValue()) ? coalesced(op)
                                           : forAccess(op, chosenFor(store.getValue()));
  if (Value target = targets.lookup(&operand))
    return madeIn(target);
  if (isTensorCore(op))
    return lhsLayoutOf(op);
  if (sourceAxesOf(op))
    return operandLayout(op, madeIn(op->getResult(0)));
  return chosenFor(operand.get());
}

} // namespace tilec
