//===- ScheduleLoops.cpp - Run other work under each product --------------===//
//
// A `wgmma` is asynchronous, but so far each is waited for at once. For every loop:
//
// 1. If its products only accumulate, they stay in flight round it (Waits.h).
// 2. Else the sums whose operands take arithmetic run an iteration late, if the
//    registers allow (Stages.h).
// 3. Else a lone product starts together with the next iteration's (Jam.h). Of a chain of
//    two, the first is marked, so that warpgroups at least take turns at it.
// 4. Then, in every block, each wait moves down to where its result is needed, and
//    last of all the counts of pending products follow from that order (Waits.h).
//
// Numerics: unchanged. Each sum takes its terms in the same order.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/TensorCores.h"
#include "passes/schedule/Jam.h"
#include "passes/schedule/Stages.h"
#include "passes/schedule/Waits.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_SCHEDULELOOPS
#include "passes/Passes.h.inc"

namespace {

/// Whether arithmetic makes the left operand of `second` from the result of `first`.
bool isChain(sm::WgmmaOp first, sm::WgmmaOp second) {
  return first->getBlock() == second->getBlock() && isa<TensorType>(second.getLhs().getType()) &&
         sourcesOf(second.getLhs()).contains(first);
}

/// Gives the cause if the loop's products can overlap only within an iteration.
std::optional<Cause> overlapIterations(Operation *loop, ArrayRef<sm::WgmmaOp> products) {
  auto counted = dyn_cast<scf::ForOp>(loop);
  if (!counted)
    return Cause{"the loop's end depends on a tile, on what it reads, or on an `assert`",
                 "use a `for` with a computed bound, and no `break` or `return`"};
  if (leaveInFlight(counted, products))
    return std::nullopt;
  // It soon ends, and a stage would hold registers that more blocks could use.
  if (products.size() == 1 && isThin(products[0]))
    return std::nullopt;
  std::variant<Stages, Cause> stages = assignStages(counted, products);
  if (auto *cause = std::get_if<Cause>(&stages)) {
    if (products.size() == 2 && isChain(products[0], products[1]))
      products[0]->setAttr(leadsName, Builder(loop).getUnitAttr());
    if (products.size() > 1 || !jam(counted, products[0]))
      return *cause;
    remark(products[0], "the loop waits for each pair of these products before it starts another",
           *cause);
    return std::nullopt;
  }
  expand(std::get<Stages>(stages));
  return std::nullopt;
}

/// Outside a loop, a lone product has nothing that is worth running under it.
bool hasWaitsToSink(Block *block) {
  auto products = llvm::to_vector(block->getOps<sm::WgmmaOp>());
  if (products.empty() ||
      llvm::any_of(products, [](sm::WgmmaOp each) { return waitOf(each).getPending(); }))
    return false;
  return products.size() > 1 || (loopAround(products[0]) && !products[0].getPromotes());
}

struct ScheduleLoops : impl::ScheduleLoopsBase<ScheduleLoops> {
  void runOnOperation() override {
    llvm::MapVector<Operation *, SmallVector<sm::WgmmaOp>> loops;
    getOperation().walk([&](sm::WgmmaOp product) {
      if (Operation *loop = loopAround(product))
        loops[loop].push_back(product);
    });
    // A wait counts every product, so only the innermost loops can leave any in flight.
    for (Operation *loop : llvm::to_vector(loops.keys()))
      while ((loop = loopAround(loop)))
        loops.erase(loop);

    SmallVector<std::pair<ArrayRef<sm::WgmmaOp>, Cause>> declined;
    for (auto &[loop, products] : loops) {
      auto *promoted = llvm::find_if(products, [](sm::WgmmaOp each) { return each.getPromotes(); });
      bool promotes = promoted != products.end();
      if (promotes)
        remark(*promoted, "this product is waited for a piece at a time",
               {"tensor cores sum `f8` in fewer bits than `f32` has",
                R"(if those will do, write `dot(a, b, precision="fast")`)"});
      if (std::optional<Cause> cause = overlapIterations(loop, products);
          cause && !cause->reason.empty() && !promotes && !llvm::all_of(products, isThin))
        declined.emplace_back(products, *cause);
    }
    getOperation().walk([](Block *block) {
      if (hasWaitsToSink(block))
        sinkWaits(block);
    });
    for (const auto &[products, cause] : declined)
      if (llvm::none_of(products, [](sm::WgmmaOp each) {
            auto wait = dyn_cast<sm::WaitOp>(*each->user_begin());
            return wait && wait.getPending();
          }))
        remark(products.back(), "the loop waits for this product before it starts another", cause);
  }
};

} // namespace
} // namespace tilec
