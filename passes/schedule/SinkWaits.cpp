//===- SinkWaits.cpp - Wait for each product where its result is needed ---===//
//
// Products start in the order in which they are written. Each wait moves down to
// the first use of its result, and takes along the releases of the buffers that the
// product reads. What lies between runs under the product:
//
//   s = q @ k; wait 0; t = u @ v; wait 0; f(s); g(t)
//     =>  s = q @ k; t = u @ v; wait 1; f(s); wait 0; g(t)
//
// A wait stays in its block, and passes no loop, no `print`, and no write that might
// be to a buffer of its product.
//
// Skips: a block with one product, or one whose products stay in flight already.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Shapes.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_SINKWAITS
#include "passes/Passes.h.inc"

namespace {

struct Flight {
  sm::WgmmaOp product;
  sm::WaitOp wait;
  SmallVector<sm::ReleaseOp> releases;

  bool reads(Value channel) const {
    return llvm::any_of(product->getOperands(), [&](Value operand) {
      auto receive = operand.getDefiningOp<sm::ReceiveOp>();
      return receive && receive.getChannel() == channel;
    });
  }

  /// Whether the product must be complete before `op`, or before anything in it.
  bool mustPrecede(Operation *op) const {
    // Buffers have their places by now, and one may be reused as soon as the wait is past.
    bool readsAlloc = llvm::any_of(
        product->getOperands(), [](Value operand) { return operand.getDefiningOp<sm::AllocOp>(); });
    bool must = op->hasTrait<OpTrait::IsTerminator>();
    op->walk([&](Operation *inner) {
      must |= llvm::is_contained(inner->getOperands(), wait->getResult(0)) ||
              isa<LoopLikeOpInterface, tile::PrintOp, tile::AssertOp>(inner) ||
              (inner != op && isa<sm::WgmmaOp, sm::ReleaseOp>(inner)) ||
              (readsAlloc && isa<sm::WriteOp, sm::CopyOp>(inner));
    });
    return must;
  }
};

/// Completes the oldest `count` of `flights` before `op`.
void land(SmallVector<Flight> &flights, size_t count, Operation *op) {
  // What is read for `op` would take up registers throughout the wait.
  for (Operation *before = op->getPrevNode();
       before && (isa<sm::ReadOp>(before) || sourceAxesOf(before)); before = op->getPrevNode()) {
    if (llvm::any_of(before->getOperands(), [](Value v) { return v.getDefiningOp<sm::WaitOp>(); }))
      break;
    op = before;
  }
  for (auto [index, flight] : llvm::enumerate(MutableArrayRef(flights).take_front(count))) {
    flight.wait->moveBefore(op);
    flight.wait.setPending(flights.size() - 1 - index);
    for (sm::ReleaseOp release : flight.releases)
      release->moveBefore(op);
  }
  flights.erase(flights.begin(), flights.begin() + count);
}

/// ptxas may drop a move that follows a partial wait, so none comes before a product's registers.
void completeBefore(Value operand, Block *block) {
  Operation *op = operand.getDefiningOp();
  if (!op || op->getBlock() != block || !isa<TensorType>(operand.getType()) || isZero(operand))
    return;
  while (op && !isa<sm::WaitOp>(op))
    op = op->getPrevNode();
  if (op)
    cast<sm::WaitOp>(op).setPending(0);
}

void sinkWaits(Block *block) {
  auto products = llvm::to_vector(block->getOps<sm::WgmmaOp>());
  auto isWaitedAtOnce = [](sm::WgmmaOp product) {
    auto wait = dyn_cast<sm::WaitOp>(product->getNextNode());
    return wait && wait.getSource() == product && !wait.getPending();
  };
  if (products.size() < 2 || !llvm::all_of(products, isWaitedAtOnce))
    return;

  SmallVector<Flight> flights;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*block))) {
    if (auto release = dyn_cast<sm::ReleaseOp>(op)) {
      auto newestFirst = llvm::reverse(flights);
      auto reader = llvm::find_if(
          newestFirst, [&](const Flight &flight) { return flight.reads(release.getChannel()); });
      if (reader != newestFirst.end())
        reader->releases.push_back(release);
      continue;
    }
    size_t count = flights.size();
    while (count && !flights[count - 1].mustPrecede(op))
      --count;
    if (count)
      land(flights, count, op);
    if (auto product = dyn_cast<sm::WgmmaOp>(op))
      flights.push_back({product, cast<sm::WaitOp>(product->getNextNode())});
  }
  for (sm::WgmmaOp product : products)
    for (Value operand : product->getOperands())
      completeBefore(operand, block);
}

struct SinkWaits : impl::SinkWaitsBase<SinkWaits> {
  void runOnOperation() override { getOperation().walk(sinkWaits); }
};

} // namespace
} // namespace tilec
