//===- Cuts.cpp - Decides which values are not worth computing twice ------===//
//
// Everything is inlined into its users unless a rule here keeps it in memory.
// Elementwise work is cheap to repeat. Products, reductions and scans are not,
// so each rule names a way in which several programs would need one element.
//
//===----------------------------------------------------------------------===//
#include "fusion/partition/Cuts.h"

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

Work Cuts::definitionOf(Value value) {
  Operation *op = value.getDefiningOp();
  if (auto found = known.find(value); !op || found != known.end())
    return op ? found->second : Work();
  Work work;
  if (isa<tile::LoadOp>(op))
    work.inputs = {value};
  for (Value operand : op->getOperands()) {
    Work part = workOf(operand);
    for (Value input : part.inputs)
      if (work.inputs.size() <= maxRepeatedInputs && !llvm::is_contained(work.inputs, input))
        work.inputs.push_back(input);
    work.products = std::max(work.products, part.products);
    work.gathers = std::max(work.gathers, part.gathers);
    work.depth = std::max(work.depth, part.depth + 1);
    work.passes = std::max(work.passes, part.passes);
    work.computes |= part.computes;
    for (int64_t row : part.rows)
      if (!llvm::is_contained(work.rows, row))
        work.rows.push_back(row);
    work.ownsReduction |= part.ownsReduction;
    for (auto field : {&Work::ownProduct, &Work::ownScan, &Work::repeated})
      work.*field = work.*field ? work.*field : part.*field;
  }
  if (SmallVector<int64_t> repeats = repeatsOf(op); !repeats.empty()) {
    if (work.isHeavy() && !llvm::all_of(repeats, isSmall))
      work.repeated = op->getOperand(0);
    work.passes += std::exchange(work.ownsReduction, false);
    work.inputs.clear();
  } else if (auto reduce = dyn_cast<tile::ReduceOp>(op)) {
    work.rows.push_back(tile::shapeOf(reduce.getSource().getType())[reduce.getAxis()]);
    work.ownsReduction = true;
    work.ownProduct = work.repeated = {};
  } else if (isa<tile::DotOp>(op)) {
    ++work.products;
    work.ownProduct = value;
    work.repeated = {};
  } else if (isa<tile::ScanOp>(op) || (work.ownScan && isa<tile::PermuteOp>(op))) {
    work.ownScan = value; // Transposed, it runs along another axis, and so is another scan.
  } else if (isa<tile::GatherOp>(op)) {
    Work source = workOf(op->getOperand(0));
    work.gathers = std::max(work.gathers, source.gathers + source.computes);
  }
  work.computes = isa<tile::GatherOp>(op) ? workOf(op->getOperand(0)).computes
                  : isa<tile::LoadOp>(op) ? false
                                          : work.computes || (!isView(op) && op->getNumOperands());
  return known[value] = work;
}

/// Looks back through ops that cost nothing to repeat and that only add bytes.
Value Cuts::rise(Value value) {
  while (Operation *op = value.getDefiningOp()) {
    auto reshape = dyn_cast<tile::ReshapeOp>(op);
    bool isFree = reshape ? !merges(body, reshape) : isView(op) || isa<arith::ExtFOp>(op);
    if (!isFree || body.isKept(op->getOperand(0)))
      break;
    value = op->getOperand(0);
  }
  return value;
}

/// Looks on through the only user, while that is an epilogue, for the narrowest type or a result.
Value Cuts::sink(Value value) {
  Value best = value;
  auto bits = [](Value each) { return getElementTypeOrSelf(each).getIntOrFloatBitWidth(); };
  while (!body.isKept(value) && value.hasOneUse()) {
    Operation *user = *value.user_begin();
    if (!user->hasTrait<OpTrait::Elementwise>() ||
        llvm::any_of(user->getOperands(),
                     [&](Value other) { return other != value && workOf(other).isHeavy(); }))
      break;
    value = user->getResult(0);
    if (bits(value) <= bits(best) || body.homeOf(value))
      best = value;
  }
  return best;
}

bool Cuts::keep(Value value, const std::string &reason) {
  if (!body.keep(value, reason))
    return false;
  for (SmallVector<Value> stale{value}; !stale.empty();)
    for (Operation *user : stale.pop_back_val().getUsers())
      for (Value result : user->getResults())
        if (known.erase(result) && !body.isKept(result))
          stale.push_back(result);
  cutRoot(value);
  return true;
}

bool Cuts::cut(Value value, const std::string &reason) { return keep(sink(rise(value)), reason); }

void Cuts::cutRoot(Value value) {
  for (Work work = definitionOf(value); work.ownProduct && work.repeated;
       work = definitionOf(value)) {
    bool isNews = workOf(work.repeated).products
                      ? cut(work.ownProduct, "its rows are too long to hold, and are read twice")
                      : cut(work.repeated, "every block of a product's row needs it");
    if (!isNews)
      break;
  }
}

void Cuts::cutBroadcast(Operation *op) {
  Value source = op->getOperand(0);
  Work work = workOf(source);
  SmallVector<int64_t> repeats = repeatsOf(op);
  if (repeats.empty() || !work.isHeavy())
    return;
  // A program that has reduced a row can go over it again.
  for (int64_t row : work.rows)
    if (auto *again = llvm::find(repeats, row); again != repeats.end()) {
      repeats.erase(again);
      break;
    }
  if (work.ownProduct || work.ownScan || !llvm::all_of(repeats, isSmall) ||
      !isSmall(llvm::product_of(repeats)))
    cut(source, "it is broadcast to more than one program holds");
}

void Cuts::cutDot(tile::DotOp dot) {
  if (workOf(dot.getRhs()).isHeavy())
    cut(dot.getRhs(), "every block of a product's rows needs it");
  Work left = workOf(dot.getLhs());
  // Weights that are normalised along the contracted axis are as many as the product has terms.
  bool areWeights = left.ownProduct && left.repeated &&
                    llvm::is_contained(left.rows, tile::shapeOf(dot.getLhs().getType()).back());
  int64_t columns = tile::shapeOf(dot.getType()).back();
  if (left.isHeavy() && !isSmall(columns) && !(areWeights && tile::isNamed(columns)))
    cut(dot.getLhs(), "every block of a product's columns needs it");
  else if (left.products > 1)
    cut(dot.getLhs(), "a program holds at most two products in a chain");
}

void Cuts::cutReshape(tile::ReshapeOp reshape) {
  Work work = workOf(reshape.getSource());
  if (!work.isHeavy() || llvm::all_of(regroupingsOf(body, reshape), [](const Regrouping &run) {
        return run.before.size() == 1 && run.after.size() == 1;
      }))
    return;
  bool isMerge = merges(body, reshape);
  if (work.ownScan || work.repeated || (!isMerge && !work.rows.empty()))
    cut(reshape.getSource(), "a reshape cuts up its rows");
  else if (isMerge)
    keep(sink(reshape), "a reshape merges its axes");
}

void Cuts::cutOperands(Operation *op) {
  // A scan is carried along a loop, so it has to reach the store that runs that loop.
  Value scan;
  for (Value operand : op->getOperands()) {
    Work work = workOf(operand);
    bool passesScan =
        !isa<tile::ScanOp, tile::ReduceOp, tile::DotOp>(op) &&
        (!scan || !work.ownScan || scan.getDefiningOp() == work.ownScan.getDefiningOp());
    if (work.ownScan && !passesScan)
      cut(operand, "a scan's results are needed in another order");
    else if (work.ownProduct && isa<tile::ScanOp>(op))
      cut(operand, "a scan needs a product's results in another order");
    else if (work.passes >= maxPasses && isa<tile::ReduceOp>(op))
      cut(operand, "a kernel makes at most four passes that wait for one another");
    else if (work.depth >= maxDepth)
      keep(operand, "its formula is too long for one kernel");
    scan = scan ? scan : workOf(operand).ownScan;
  }
  if (auto gather = dyn_cast<tile::GatherOp>(op)) {
    Work source = workOf(gather.getSource());
    if (source.isHeavy() || (source.computes && source.gathers >= maxGathers))
      cut(gather.getSource(), "a subscript picks from it");
  } else if (auto dot = dyn_cast<tile::DotOp>(op)) {
    cutDot(dot);
  } else if (auto reshape = dyn_cast<tile::ReshapeOp>(op)) {
    cutReshape(reshape);
  } else if (isView(op)) {
    cutBroadcast(op);
  } else if (isa<tile::StoreOp, tile::AtomicOp, tile::AssertOp>(op) &&
             !body.isKept(op->getOperand(0))) {
    cutRoot(op->getOperand(0));
  }
}

void Cuts::cutAll() {
  for (Operation &op : body.block()) {
    cutOperands(&op);
    bool isBackwards = body.backwards.contains(&op);
    for (Value result : op.getResults()) {
      definitionOf(result); // In order, so that it never recurses far.
      if (!result.use_empty() && (isa<tile::AtomicOp>(op) || isBackwards))
        keep(result, isBackwards ? "a scan runs backwards" : "an atomic happens only once");
    }
  }
}

} // namespace tilec::fusion
