//===- Registers.cpp - What tiles take of a thread, and what it has -------===//
#include "passes/analysis/Registers.h"

#include "dialects/sm/WgmmaPlan.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

#include <map>

using namespace mlir;

namespace tilec {
namespace {

/// Whether the result of `op` only renames the registers of its operand.
bool isRenaming(Operation *op) { return op && (sourceAxesOf(op) || isa<tile::SplatOp>(op)); }

/// Numbers the ops in the order in which they are written.
class LiveRanges {
public:
  explicit LiveRanges(Operation *root) {
    int64_t time = 0;
    root->walk([&](Operation *op, const WalkStage &stage) {
      (stage.isBeforeAllRegions() ? spans[op].begin : spans[op].end) = ++time;
      spans[op].end = time;
    });
  }

  int64_t birthOf(Value value) const {
    if (Operation *op = value.getDefiningOp())
      return spans.at(op).end;
    return spans.at(&value.getParentBlock()->front()).begin - 1;
  }

  int64_t deathOf(Value value) const {
    int64_t birth = birthOf(value), death = birth;
    for (Operation *user : value.getUsers()) {
      death =
          std::max(death, isRenaming(user) ? deathOf(user->getResult(0)) : spans.at(user).begin);
      // A product reads its left operand until it is waited for.
      if (auto product = dyn_cast<sm::WgmmaOp>(user); product && product.getLhs() == value)
        death = std::max(death, deathOf(product));
      for (; (user = user->getParentOfType<LoopLikeOpInterface>()) && spans.at(user).begin > birth;)
        death = std::max(death, spans.at(user).end);
    }
    return death;
  }

private:
  struct Span {
    int64_t begin, end;
  };
  DenseMap<Operation *, Span> spans;
};

} // namespace

int64_t registerBudgetOf(func::FuncOp kernel) {
  int warps = sm::numWarpsOf(kernel) / sm::clusterOf(kernel);
  if (llvm::any_of(kernel.getOps<sm::ChannelOp>(),
                   [](sm::ChannelOp ring) { return ring.getEngine() != sm::Engine::Pipeline; }))
    return sm::consumerRegisters(warps / sm::warpsPerGroup);
  return sm::registersAmong(warps);
}

int64_t peakRegistersOf(func::FuncOp kernel) {
  LiveRanges ranges(kernel);
  std::map<int64_t, int64_t> changes;
  auto count = [&](ValueRange values) {
    for (Value value : values)
      if (isa<TensorType>(value.getType()) && !isRenaming(value.getDefiningOp())) {
        changes[ranges.birthOf(value)] += registersOf(value);
        changes[ranges.deathOf(value)] -= registersOf(value);
      }
  };
  kernel.walk([&](Block *block) {
    count(block->getArguments());
    for (Operation &op : *block)
      count(op.getResults());
  });
  // One that promotes its sums holds a piece of them twice.
  kernel.walk([&](sm::WgmmaOp product) {
    constexpr int64_t piece = sm::wgmmaPromotedColumns * sm::wgmmaWarpRows / sm::warpSize;
    int64_t more = product.getPromotes() ? std::min(registersOf(product), piece) : 0;
    changes[ranges.birthOf(product)] += more;
    changes[ranges.deathOf(product)] -= more;
  });
  int64_t live = 0, peak = 0;
  for (auto [time, change] : changes)
    peak = std::max(peak, live += change);
  return peak;
}

} // namespace tilec
