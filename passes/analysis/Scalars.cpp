//===- Scalars.cpp - What is known of an integer before it is computed ----===//
#include "passes/analysis/Scalars.h"

#include "dialects/sm/SmDialect.h"
#include "passes/analysis/Facts.h"

using namespace mlir;

namespace tilec {
namespace {

/// Beyond this many ops back, nothing is known. It bounds the recursion.
constexpr int maxDepth = 200;

class Ranges {
public:
  ConstantIntRanges of(Value value, int depth) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    std::optional<ConstantIntRanges> range =
        depth < maxDepth ? infer(value, depth + 1) : std::nullopt;
    unsigned width = ConstantIntRanges::getStorageBitwidth(value.getType());
    return known.try_emplace(value, range.value_or(ConstantIntRanges::maxRange(width)))
        .first->second;
  }

private:
  static ConstantIntRanges between(int64_t low, int64_t high) {
    return ConstantIntRanges::fromSigned(APInt(64, low), APInt(64, high));
  }

  std::optional<ConstantIntRanges> infer(Value value, int depth) {
    Operation *op = value.getDefiningOp(), *parent = value.getParentBlock()->getParentOp();
    int64_t most = isNarrow(parent) ? manifest::maxNarrowExtent : manifest::maxExtent;
    if (scf::ForOp loop = loopCountedBy(value)) {
      APInt low = of(loop.getLowerBound(), depth).smin();
      return ConstantIntRanges::fromSigned(
          low, llvm::APIntOps::smax(low, of(loop.getUpperBound(), depth).smax()));
    }
    if (!op) {
      auto count = parent->getAttrOfType<IntegerAttr>(tile::numArgumentsName);
      bool isDimension = count && cast<BlockArgument>(value).getArgNumber() >= count.getInt();
      return isDimension ? std::optional(between(0, most)) : std::nullopt;
    }
    if (isa<tile::ProgramIdOp, tile::BlockIdOp>(op))
      return between(0, most - 1);
    if (isa<tile::NumProgramsOp, tile::NumBlocksOp>(op))
      return between(1, most);
    if (auto iota = dyn_cast<tile::IotaOp>(op)) {
      RankedTensorType type = iota.getType();
      int64_t last = type.getDimSize(iota.getAxis()) - 1, width = type.getElementTypeBitWidth();
      if (llvm::isIntN(width, last))
        return ConstantIntRanges::fromSigned(APInt(width, 0), APInt(width, last));
    }
    if (isa<tile::SplatOp, tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp, sm::ConvertOp>(op))
      return of(op->getOperand(0), depth);
    auto inferable = dyn_cast<InferIntRangeInterface>(op);
    if (!inferable || !llvm::all_of(op->getOperandTypes(), [](Type type) {
          return getElementTypeOrSelf(type).isInteger();
        }))
      return std::nullopt;
    SmallVector<ConstantIntRanges> operands;
    for (Value operand : op->getOperands())
      operands.push_back(of(operand, depth));
    // No divisor is 0, though the test that sees to it leaves that in its range.
    if (isa<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::RemSIOp, arith::DivUIOp,
            arith::CeilDivUIOp, arith::RemUIOp>(op) &&
        operands[1].smin() == 0 && operands[1].smax() != 0)
      operands[1] = ConstantIntRanges::fromSigned(operands[1].smin() + 1, operands[1].smax());
    std::optional<ConstantIntRanges> range;
    inferable.inferResultRanges(operands, [&](Value result, const ConstantIntRanges &found) {
      if (result == value)
        range = found;
    });
    return range;
  }

  DenseMap<Value, ConstantIntRanges> known;
};

} // namespace

ConstantIntRanges rangeOf(Value value) { return Ranges().of(value, 0); }

bool isWithin(Value value, int64_t low, int64_t high) {
  ConstantIntRanges range = rangeOf(value);
  return range.smin().getSExtValue() >= low && range.smax().getSExtValue() <= high;
}

// Upstream's function also gives the loop of a value that is only carried.
scf::ForOp loopCountedBy(Value value) {
  scf::ForOp loop = scf::getForInductionVarOwner(value);
  return loop && loop.getInductionVar() == value ? loop : nullptr;
}

SetVector<Operation *> sourcesOf(ValueRange values) {
  SetVector<Operation *> sources;
  DenseSet<Value> seen;
  SmallVector<Value> work(values);
  while (!work.empty()) {
    Value value = work.pop_back_val();
    if (!seen.insert(value).second)
      continue;
    if (scf::ForOp loop = loopCountedBy(value)) {
      work.append({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
      continue;
    }
    // A value that a loop carries depends on the whole loop.
    Operation *op = value.getDefiningOp();
    op = op ? op : value.getParentBlock()->getParentOp();
    if (!isa<func::FuncOp>(op) && !sources.contains(op))
      op->walk([&](Operation *inner) {
        sources.insert(inner);
        llvm::append_range(work, inner->getOperands());
      });
  }
  return sources;
}

bool hoistScalar(Value value, scf::ForOp loop) {
  if (loop.isDefinedOutsideOfLoop(value))
    return true;
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumRegions() || !isMemoryEffectFree(op) ||
      !llvm::all_of(op->getOperands(), [&](Value operand) {
        return !isa<TensorType>(operand.getType()) && hoistScalar(operand, loop);
      }))
    return false;
  op->moveBefore(loop);
  return true;
}

void hoistScalars(Block &block, Operation *point) {
  for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
    auto isLocal = [&](Value operand) { return operand.getParentBlock() == &block; };
    if (op.getNumResults() && !op.getNumRegions() && isMemoryEffectFree(&op) &&
        llvm::none_of(op.getResultTypes(), llvm::IsaPred<TensorType>) &&
        llvm::none_of(op.getOperands(), isLocal))
      op.moveBefore(point);
  }
}

} // namespace tilec
