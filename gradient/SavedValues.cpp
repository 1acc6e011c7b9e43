//===- SavedValues.cpp - What a forward pass keeps for the backward one ---===//
//
// Reductions, scans, deep products and kernels are too *costly* to do again, and all
// else is cheap. So every path from a costly op to the backward pass must have a saved
// value on it, and the set with the fewest bytes is a minimum cut.
//
// No size is known yet, so one is judged by its degree in each dimension. A value may be
// saved only if it grows no faster than an argument, a result, or a layer's activations.
//
//===----------------------------------------------------------------------===//
#include "gradient/SavedValues.h"

#include "dialects/tile/Entries.h"
#include "gradient/Logits.h"
#include "gradient/MinimumCut.h"
#include "gradient/SavedTypes.h"
#include "gradient/Var.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec::gradient {
namespace {

constexpr int64_t mostWidening = 8;
constexpr double usualExtent = 1024;

/// The power of each dimension and scalar argument.
using Degrees = std::map<std::pair<manifest::Op, int>, int>;

Degrees degreesOf(const manifest::Expr &expr) {
  using enum manifest::Op;
  if (expr.op == Dimension || expr.op == Argument)
    return {{{expr.op, expr.index}, 1}};
  if (expr.op == Min && degreesOf(expr.operands[1]).empty())
    return {};
  if (expr.op == Select)
    return degreesOf(manifest::Expr::apply(Max, {expr.operands[1], expr.operands[2]}));
  Degrees all;
  bool divides = expr.op == FloorDiv || expr.op == CeilDiv;
  for (const manifest::Expr &operand : ArrayRef(expr.operands).drop_back(divides ? 1 : 0))
    for (auto [leaf, power] : degreesOf(operand))
      all[leaf] = expr.op == Multiply ? all[leaf] + power : std::max(all[leaf], power);
  return all;
}

/// Whether exponentials of its elements are summed, which makes them scores or logits.
bool isNormalised(Value value) {
  SetVector<Operation *> reached(value.user_begin(), value.user_end());
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next];
    if (isa<math::ExpOp, math::Exp2Op>(op) &&
        llvm::any_of(op->getUsers(), llvm::IsaPred<tile::ReduceOp>))
      return true;
    if (op->hasTrait<OpTrait::Elementwise>() || isView(op))
      reached.insert_range(op->getUsers());
  }
  return false;
}

/// Whether its weights are known not to widen much what they multiply, as keys might.
bool isLayer(tile::DotOp dot, int64_t depth) {
  auto fits = [&](Value weights, int64_t width) {
    return isWeights(weights) && !tile::isNamed(width) && width <= mostWidening * depth;
  };
  ArrayRef<int64_t> shape = dot.getType().getShape();
  return fits(dot.getRhs(), shape.back()) || fits(dot.getLhs(), shape.end()[-2]);
}

bool isCostlyProduct(tile::DotOp dot) {
  int64_t depth = tile::shapeOf(dot.getLhs().getType()).back();
  return (tile::isNamed(depth) || depth > deepestCheap || isLayer(dot, depth)) &&
         !isNormalised(dot);
}

class Sizes {
public:
  Sizes(tile::FuncOp func, const Passes &passes) {
    for (const manifest::Extent &extent : tile::extentsOf(func))
      named.push_back(degreesOf(extent.value));
    for (const manifest::Argument &argument : tile::signatureOf(func).arguments) {
      Degrees &limit = limits.emplace_back();
      for (const manifest::Extent &extent : argument.shape)
        multiply(limit, degreesOf(extent.value));
    }
    for (tile::DotOp dot : func.getOps<tile::DotOp>()) {
      Degrees own = of(dot);
      bool isSquare = llvm::any_of(own, [](const auto &each) { return each.second > 1; });
      if (dot->isBeforeInBlock(passes.end) && !isSquare && isCostlyProduct(dot) &&
          (isWeights(dot.getLhs()) || isWeights(dot.getRhs())))
        limits.push_back(own);
    }
  }

  /// Infinite if it may not be saved.
  double bytesOf(Value value) const {
    Degrees own = of(value);
    auto bounds = [&](Degrees limit) {
      return llvm::all_of(own, [&](const auto &each) { return each.second <= limit[each.first]; });
    };
    if (!getElementTypeOrSelf(value).isIntOrFloat() || llvm::none_of(limits, bounds))
      return HUGE_VAL;
    double bytes = savedTypeOf(value).getIntOrFloatBitWidth() / 8.0;
    for (int64_t extent : tile::shapeOf(value.getType()))
      bytes *= tile::isNamed(extent) ? 1 : double(extent);
    for (auto [leaf, power] : own)
      bytes *= std::pow(usualExtent, power);
    // Of the same elements, take those that have the most axes.
    bytes *= 1 - 1e-3 * double(tile::shapeOf(value.getType()).size());
    return bytes;
  }

private:
  static void multiply(Degrees &product, const Degrees &factor) {
    for (auto [leaf, power] : factor)
      product[leaf] += power;
  }

  Degrees of(Value value) const {
    Degrees all;
    for (int64_t extent : tile::shapeOf(value.getType()))
      if (tile::isNamed(extent))
        multiply(all, named[-1 - extent]);
    return all;
  }

  std::vector<Degrees> named, limits;
};

} // namespace

bool isWeights(Value operand) {
  if (auto repeated = operand.getDefiningOp<tile::BroadcastOp>())
    operand = repeated.getSource();
  return llvm::all_of(tile::shapeOf(operand.getType()).drop_back(2),
                      [](int64_t extent) { return extent == 1; });
}

bool isCostly(Operation *op) {
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    return tile::shapeOf(reduce.getSource().getType())[reduce.getAxis()] != 1;
  if (auto dot = dyn_cast<tile::DotOp>(op))
    return isCostlyProduct(dot);
  return isa<tile::ScanOp, tile::ScatterOp, tile::AtomicOp>(op) || isHead(op);
}

DenseSet<Value> selectedAndCompared(tile::FuncOp func, const Passes &passes) {
  using enum arith::AtomicRMWKind;
  DenseSet<Value> summed, selected, found;
  for (Operation &op : *func.getBody()) {
    auto comesFrom = [&](const DenseSet<Value> &set) {
      return llvm::any_of(op.getOperands(), [&](Value each) { return set.contains(each); });
    };
    auto reduce = dyn_cast<tile::ReduceOp>(op);
    bool sums = isa<tile::DotOp, tile::ScanOp, tile::ScatterOp>(op) ||
                (reduce && llvm::is_contained({addf, mulf}, reduce.getKind()));
    if (sums || comesFrom(summed) || passes.temporaryReads.contains(&op))
      summed.insert_range(op.getResults());
    if (!isa<tile::DotOp>(op) && (comesFrom(selected) || passes.temporaryReads.contains(&op) ||
                                  (reduce && !sums && comesFrom(summed))))
      selected.insert_range(op.getResults());
  }
  SmallVector<Value> work;
  for (arith::CmpFOp test : func.getOps<arith::CmpFOp>())
    if (test.getLhs() != test.getRhs() &&
        llvm::all_of(test.getOperands(), [&](Value each) { return summed.contains(each); }))
      llvm::append_range(work, test.getOperands());
  while (!work.empty())
    if (Value value = work.pop_back_val(); selected.contains(value) && found.insert(value).second)
      llvm::append_range(work, value.getDefiningOp()->getOperands());
  return found;
}

SmallVector<Value> chooseSaved(tile::FuncOp func, const Passes &passes) {
  Sizes sizes(func, passes);
  MinimumCut graph;
  llvm::MapVector<Value, int> nodes;
  bool isForward = true;
  for (Operation &op : *func.getBody()) {
    SetVector<Value> used(llvm::from_range, op.getOperands());
    getUsedValuesDefinedAbove(op.getRegions(), used);
    SmallVector<int> operands;
    for (Value operand : used)
      if (auto *found = nodes.find(operand); found != nodes.end())
        operands.push_back(found->second);
    if (!isForward)
      for (int operand : operands)
        graph.addSink(operand);
    for (Value result : isForward ? op.getResults() : ValueRange()) {
      double bytes = passes.compared.contains(result) ? HUGE_VAL : sizes.bytesOf(result);
      bool isSource = bytes < HUGE_VAL && (isCostly(&op) || passes.temporaryReads.contains(&op));
      if (llvm::is_contained(passes.results, result) || (!isSource && operands.empty()))
        continue;
      nodes[result] = graph.addNode(bytes, operands, isSource);
    }
    isForward &= &op != passes.end;
  }
  std::vector<bool> isCut = graph.solve();
  SmallVector<Value> saved;
  for (auto [value, node] : nodes)
    saved.append(isCut[node], value);
  return saved;
}

} // namespace tilec::gradient
