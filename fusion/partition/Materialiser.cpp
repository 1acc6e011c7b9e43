//===- Materialiser.cpp - Decides which values go through memory ----------===//
//
// Everything is inlined into its users unless a rule here materialises it.
// Elementwise work is cheap to repeat. Products, reductions and scans are not,
// so each rule names a case in which several programs would need one element.
//
//===----------------------------------------------------------------------===//
#include "fusion/partition/Materialiser.h"

#include "fusion/partition/Inliner.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Inlining recurses this deep, and each level of gathers or of passes multiplies the terms.
constexpr int maxDepth = 400, maxGathers = 2, maxPasses = 4;

bool isSmall(int64_t extent) { return 0 <= extent && extent <= smallExtent; }

/// The extents along which a splat or broadcast repeats its source.
SmallVector<int64_t> repeatsOf(Operation *op) {
  if (!isa<tile::SplatOp, tile::BroadcastOp>(op))
    return {};
  ArrayRef<int64_t> source = tile::shapeOf(op->getOperand(0).getType());
  SmallVector<int64_t> extents;
  for (auto [axis, extent] : llvm::enumerate(tile::shapeOf(op->getResult(0).getType())))
    if (extent != 1 && (source.empty() || source[axis] == 1))
      extents.push_back(extent);
  return extents;
}

bool merges(const Body &body, tile::ReshapeOp reshape) {
  return llvm::any_of(regroupingsOf(body, reshape),
                      [](const Regrouping &run) { return run.before.size() > 1; });
}

bool isView(Operation *op) {
  return isa<tile::SplatOp, tile::BroadcastOp, tile::PermuteOp, tile::ReshapeOp>(op);
}

} // namespace

Effort Materialiser::definitionOf(Value value) {
  Operation *op = value.getDefiningOp();
  if (auto found = known.find(value); !op || found != known.end())
    return op ? found->second : Effort();
  Effort effort;
  if (isa<tile::LoadOp>(op))
    effort.inputs = {value};
  for (Value operand : op->getOperands()) {
    Effort part = effortOf(operand);
    for (Value input : part.inputs)
      if (effort.inputs.size() <= maxRepeatedInputs && !llvm::is_contained(effort.inputs, input))
        effort.inputs.push_back(input);
    effort.products = std::max(effort.products, part.products);
    effort.gathers = std::max(effort.gathers, part.gathers);
    effort.depth = std::max(effort.depth, part.depth + 1);
    effort.passes = std::max(effort.passes, part.passes);
    effort.computes |= part.computes;
    for (int64_t row : part.rows)
      if (!llvm::is_contained(effort.rows, row))
        effort.rows.push_back(row);
    effort.ownsReduction |= part.ownsReduction;
    for (auto field : {&Effort::ownProduct, &Effort::ownScan, &Effort::repeated})
      effort.*field = effort.*field ? effort.*field : part.*field;
  }
  if (SmallVector<int64_t> repeats = repeatsOf(op); !repeats.empty()) {
    if (effort.isHeavy() && !llvm::all_of(repeats, isSmall))
      effort.repeated = op->getOperand(0);
    effort.passes += std::exchange(effort.ownsReduction, false);
    effort.inputs.clear();
  } else if (auto reduce = dyn_cast<tile::ReduceOp>(op)) {
    effort.rows.push_back(tile::shapeOf(reduce.getSource().getType())[reduce.getAxis()]);
    effort.ownsReduction = true;
    effort.ownProduct = effort.repeated = {};
  } else if (isa<tile::DotOp>(op)) {
    ++effort.products;
    effort.ownProduct = value;
    effort.repeated = {};
  } else if (isa<tile::ScanOp>(op) || (effort.ownScan && isa<tile::PermuteOp>(op))) {
    effort.ownScan = value; // Transposed, it runs along another axis, and so is another scan.
  } else if (isa<tile::GatherOp>(op)) {
    Effort source = effortOf(op->getOperand(0));
    effort.gathers = std::max(effort.gathers, source.gathers + source.computes);
  }
  effort.computes = isa<tile::GatherOp>(op) ? effortOf(op->getOperand(0)).computes
                    : isa<tile::LoadOp>(op)
                        ? false
                        : effort.computes || (!isView(op) && op->getNumOperands());
  return known[value] = effort;
}

/// Looks back through ops that cost nothing to repeat and that only add bytes.
Value Materialiser::rise(Value value) {
  while (Operation *op = value.getDefiningOp()) {
    auto reshape = dyn_cast<tile::ReshapeOp>(op);
    bool isFree = reshape ? !merges(body, reshape) : isView(op) || isa<arith::ExtFOp>(op);
    if (!isFree || body.isMaterialised(op->getOperand(0)))
      break;
    value = op->getOperand(0);
  }
  return value;
}

/// Looks on through the only user, while that is an epilogue, for the narrowest type or a result.
Value Materialiser::sink(Value value) {
  Value best = value;
  auto bits = [](Value each) { return getElementTypeOrSelf(each).getIntOrFloatBitWidth(); };
  while (!body.isMaterialised(value) && value.hasOneUse()) {
    Operation *user = *value.user_begin();
    if (!user->hasTrait<OpTrait::Elementwise>() ||
        llvm::any_of(user->getOperands(),
                     [&](Value other) { return other != value && effortOf(other).isHeavy(); }))
      break;
    value = user->getResult(0);
    if (bits(value) <= bits(best) || body.homeOf(value))
      best = value;
  }
  return best;
}

bool Materialiser::materialise(Value value, const std::string &reason) {
  if (!body.materialise(value, reason))
    return false;
  for (SmallVector<Value> stale{value}; !stale.empty();)
    for (Operation *user : stale.pop_back_val().getUsers())
      for (Value result : user->getResults())
        if (known.erase(result) && !body.isMaterialised(result))
          stale.push_back(result);
  visitRoot(value);
  return true;
}

bool Materialiser::materialiseNear(Value value, const std::string &reason) {
  return materialise(sink(rise(value)), reason);
}

void Materialiser::visitRoot(Value value) {
  for (Effort effort = definitionOf(value); effort.ownProduct && effort.repeated;
       effort = definitionOf(value)) {
    bool isNews = effortOf(effort.repeated).products
                      ? materialiseNear(effort.ownProduct,
                                        "its rows are too long to hold, and are read twice")
                      : materialiseNear(effort.repeated, "every block of a product's row needs it");
    if (!isNews)
      break;
  }
}

void Materialiser::visitBroadcast(Operation *op) {
  Value source = op->getOperand(0);
  Effort effort = effortOf(source);
  SmallVector<int64_t> repeats = repeatsOf(op);
  if (repeats.empty() || !effort.isHeavy())
    return;
  // A program that has reduced a row can go over it again.
  for (int64_t row : effort.rows)
    if (auto *again = llvm::find(repeats, row); again != repeats.end()) {
      repeats.erase(again);
      break;
    }
  if (effort.ownProduct || effort.ownScan || !llvm::all_of(repeats, isSmall) ||
      !isSmall(llvm::product_of(repeats)))
    materialiseNear(source, "it is broadcast to more than one program holds");
}

void Materialiser::visitDot(tile::DotOp dot) {
  if (effortOf(dot.getRhs()).isHeavy())
    materialiseNear(dot.getRhs(), "every block of a product's rows needs it");
  Effort left = effortOf(dot.getLhs());
  // Weights that are normalised along the contracted axis are as many as the product has terms.
  bool areWeights = left.ownProduct && left.repeated &&
                    llvm::is_contained(left.rows, tile::shapeOf(dot.getLhs().getType()).back());
  int64_t columns = tile::shapeOf(dot.getType()).back();
  if (left.isHeavy() && !isSmall(columns) && !(areWeights && tile::isNamed(columns)))
    materialiseNear(dot.getLhs(), "every block of a product's columns needs it");
  else if (left.products > 1)
    materialiseNear(dot.getLhs(), "a program holds at most two products in a chain");
}

void Materialiser::visitReshape(tile::ReshapeOp reshape) {
  Effort effort = effortOf(reshape.getSource());
  if (!effort.isHeavy() || llvm::all_of(regroupingsOf(body, reshape), [](const Regrouping &run) {
        return run.before.size() == 1 && run.after.size() == 1;
      }))
    return;
  bool isMerge = merges(body, reshape);
  if (effort.ownScan || effort.repeated || (!isMerge && !effort.rows.empty()))
    materialiseNear(reshape.getSource(), "a reshape divides its rows");
  else if (isMerge)
    materialise(sink(reshape), "a reshape merges its axes");
}

void Materialiser::visitOperands(Operation *op) {
  // A scan is carried along a loop, so it has to reach the store that runs that loop.
  Value scan;
  for (Value operand : op->getOperands()) {
    Effort effort = effortOf(operand);
    bool passesScan =
        !isa<tile::ScanOp, tile::ReduceOp, tile::DotOp>(op) &&
        (!scan || !effort.ownScan || scan.getDefiningOp() == effort.ownScan.getDefiningOp());
    if (effort.ownScan && !passesScan)
      materialiseNear(operand, "a scan's results are needed in another order");
    else if (effort.ownProduct && isa<tile::ScanOp>(op))
      materialiseNear(operand, "a scan needs a product's results in another order");
    else if (effort.passes >= maxPasses && isa<tile::ReduceOp>(op))
      materialiseNear(operand, "a kernel makes at most four passes that wait for one another");
    else if (effort.depth >= maxDepth)
      materialise(operand, "its formula is too long for one kernel");
    scan = scan ? scan : effortOf(operand).ownScan;
  }
  if (auto gather = dyn_cast<tile::GatherOp>(op)) {
    Effort source = effortOf(gather.getSource());
    if (source.isHeavy() || (source.computes && source.gathers >= maxGathers))
      materialiseNear(gather.getSource(), "a subscript picks from it");
  } else if (auto dot = dyn_cast<tile::DotOp>(op)) {
    visitDot(dot);
  } else if (auto reshape = dyn_cast<tile::ReshapeOp>(op)) {
    visitReshape(reshape);
  } else if (isView(op)) {
    visitBroadcast(op);
  } else if (isa<tile::StoreOp, tile::AtomicOp, tile::AssertOp>(op) &&
             !body.isMaterialised(op->getOperand(0))) {
    visitRoot(op->getOperand(0));
  }
}

void Materialiser::run() {
  for (Operation &op : body.block()) {
    visitOperands(&op);
    bool isBackwards = body.backwards.contains(&op);
    for (Value result : op.getResults()) {
      definitionOf(result); // In order, so that it never recurses far.
      if (!result.use_empty() && (isa<tile::AtomicOp>(op) || isBackwards))
        materialise(result, isBackwards ? "a scan runs backwards" : "an atomic happens only once");
    }
  }
}

} // namespace tilec::fusion
