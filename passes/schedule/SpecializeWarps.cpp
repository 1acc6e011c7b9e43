//===- SpecializeWarps.cpp - Give the copies to a producer warpgroup ------===//
//
// The producer is the kernel cut down to its fills, the loops and branches
// around them, and the scalars that those need. The consumer is all the rest.
// The producer fills in the order in which the consumer receives, so however few
// stages a ring has, neither can wait for the other for ever.
//
// Requires: what `sm-form-channels` checked, that those scalars can be repeated.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Scalars.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_SPECIALIZEWARPS
#include "passes/Passes.h.inc"

namespace {

class ProducerSlice {
public:
  explicit ProducerSlice(ArrayRef<sm::FillOp> fills) {
    SmallVector<Value> needed;
    for (sm::FillOp fill : fills) {
      llvm::append_range(needed, fill.getIndices());
      llvm::append_range(needed, controlsOf(fill).value_or(SmallVector<Value>()));
      for (Operation *op = fill; op; op = op->getParentOp())
        around.insert(op);
    }
    sources = sourcesOf(needed);
  }

  void copy(Block &block, OpBuilder b) {
    for (Operation &op : block) {
      if (sources.contains(&op) || isa<sm::FillOp>(op))
        b.clone(op, copies);
      else if (around.contains(&op))
        copyShell(&op, b);
    }
  }

private:
  /// Copies a loop or a branch without its results.
  void copyShell(Operation *op, OpBuilder &b) {
    auto operand = [&](int index) { return copies.lookupOrDefault(op->getOperand(index)); };
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      auto shell = scf::ForOp::create(b, op->getLoc(), operand(0), operand(1), operand(2));
      copies.map(loop.getInductionVar(), shell.getInductionVar());
      return copy(*loop.getBody(), OpBuilder::atBlockTerminator(shell.getBody()));
    }
    auto branch = cast<scf::IfOp>(op);
    auto shell = scf::IfOp::create(b, op->getLoc(), operand(0), branch.elseBlock() != nullptr);
    copy(*branch.thenBlock(), shell.getThenBodyBuilder());
    if (branch.elseBlock())
      copy(*branch.elseBlock(), shell.getElseBodyBuilder());
  }

  SetVector<Operation *> sources;
  DenseSet<Operation *> around;
  IRMapping copies;
};

struct SpecializeWarps : impl::SpecializeWarpsBase<SpecializeWarps> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    SmallVector<sm::FillOp> fills;
    kernel.walk([&](sm::FillOp fill) { fills.push_back(fill); });
    if (fills.empty() || !sm::targetOf(kernel).code.hasTma)
      return;
    ProducerSlice slice(fills);

    Block &body = kernel.front();
    OpBuilder b(body.getTerminator());
    auto roles = sm::RolesOp::create(b, kernel.getLoc());
    Block &consumer = roles.getConsumer().emplaceBlock();
    for (Operation &op : llvm::make_early_inc_range(body.without_terminator()))
      if (!isa<sm::ChannelOp, sm::StoreStagingOp, sm::RolesOp>(op))
        op.moveBefore(&consumer, consumer.end());
    hoistScalars(consumer, roles);
    slice.copy(consumer, OpBuilder::atBlockEnd(&roles.getProducer().emplaceBlock()));

    for (sm::FillOp fill : fills)
      fill.erase();
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, kernel->getRegions());
  }
};

} // namespace
} // namespace tilec
