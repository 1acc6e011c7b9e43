//===- Edges.cpp - Where a tile leaves the tensors that it came from ------===//
#include "explain/Edges.h"

#include "dialects/tile/TileDialect.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec::explain {

Edges edgesOf(Value tile, int axis) {
  Edges edges;
  SetVector<std::pair<Value, int>> work;
  work.insert({tile, axis});
  for (size_t next = 0; next < work.size(); ++next) {
    auto [value, along] = work[next];
    Operation *op = value.getDefiningOp();
    if (!op || along < 0 || !isa<TensorType>(value.getType()))
      continue;
    if (isa<tile::LoadOp>(op)) {
      Access access(op);
      auto view = access.view.getDefiningOp<tile::ViewOp>();
      for (auto [window, start, extent] :
           llvm::zip(access.window, access.indices, view.getExtents()))
        if (window == along)
          edges.push_back({start, extent});
    } else if (auto dot = dyn_cast<tile::DotOp>(op)) {
      work.insert({along == dot.getType().getRank() - 1 ? dot.getRhs() : dot.getLhs(), along});
    } else if (auto reduce = dyn_cast<tile::ReduceOp>(op)) {
      work.insert({reduce.getSource(), along + (along >= int(reduce.getAxis()))});
    } else if (auto axes = sourceAxesOf(op)) {
      work.insert({op->getOperand(0), (*axes)[along]});
    } else if (op->hasTrait<OpTrait::Elementwise>()) {
      for (Value operand : op->getOperands())
        work.insert({operand, along});
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      work.insert({branch.thenYield().getOperand(cast<OpResult>(value).getResultNumber()), along});
    }
  }
  return edges;
}

} // namespace tilec::explain
