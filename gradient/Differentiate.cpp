//===- Differentiate.cpp - Reverse mode -----------------------------------===//
#include "gradient/Differentiate.h"

#include "dialects/tile/Rounding.h"
#include "gradient/Sweep.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilec::gradient {
namespace {

void expand(tile::GradOp grad, const RuleEmitter &emitRule) {
  ImplicitLocOpBuilder builder(grad.getLoc(), grad);
  Operation *first = grad.getSince() ? grad.getSince().getDefiningOp() : &grad->getBlock()->front();
  auto earlier = llvm::make_range(first->getIterator(), grad->getIterator());
  Vars found = Sweep(builder, emitRule)
                   .run(llvm::to_vector(llvm::make_pointer_range(earlier)), grad.getOutputs(),
                        varsOf(builder, grad.getSeeds()), grad.getInputs());
  for (auto [result, gradient] : llvm::zip_equal(grad.getResults(), found)) {
    Var model(builder, result);
    Var value = gradient ? gradient.wide().broadcast(model.shape()) : model.constant(0);
    result.replaceAllUsesWith(value.ir);
  }
  grad.erase();
}

struct Differentiate : PassWrapper<Differentiate, OperationPass<tile::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Differentiate)

  StringRef getArgument() const override { return "tile-differentiate"; }
  StringRef getDescription() const override { return "Replaces each `tile.grad` by its formula"; }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<math::MathDialect>();
  }

  void runOnOperation() override {
    try {
      differentiate(getOperation(),
                    [](OpBuilder &, tile::RedirectOp op, ArrayRef<Value>) -> SmallVector<Value> {
                      throw Obstacle{op.getLoc(), "only the frontend has this op's rule"};
                    });
    } catch (const Obstacle &obstacle) {
      emitError(obstacle.location, obstacle.message);
      signalPassFailure();
    }
  }
};

} // namespace

void differentiate(tile::FuncOp func, const RuleEmitter &emitRule) {
  if (!func.getOps<tile::GradOp>().empty())
    tile::chooseReciprocals(func);
  // A rule may emit a `tile.grad` of its own, which then comes first.
  while (!func.getOps<tile::GradOp>().empty()) {
    expand(*func.getOps<tile::GradOp>().begin(), emitRule);
    func.setUnordered(true);
  }
  func.walk([](tile::RedirectOp op) {
    op.replaceAllUsesWith(op.getValues());
    op.erase();
  });
}

std::unique_ptr<Pass> createDifferentiate() { return std::make_unique<Differentiate>(); }

} // namespace tilec::gradient
