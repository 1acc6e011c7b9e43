//===- RepeatedReads.cpp - Equal reads in a slice's bounds are one --------===//
#include "frontend/check/RepeatedReads.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace tilec::frontend {
namespace {

/// Whether `later` repeats `earlier` on equal operands, with nothing written in between.
bool repeats(mlir::Operation *earlier, mlir::Operation *later) {
  if (!earlier || !later || earlier->getBlock() != later->getBlock())
    return false;
  for (mlir::Operation *op = earlier; op != later; op = op->getNextNode())
    if (!op || !(mlir::wouldOpBeTriviallyDead(op) || mlir::isa<tile::RaggedOp>(op)))
      return false;
  llvm::SmallVector<std::pair<mlir::Operation *, mlir::Operation *>> pairs = {{earlier, later}};
  llvm::DenseSet<std::pair<mlir::Value, mlir::Value>> seen;
  auto assumeEqual = [&](mlir::Value a, mlir::Value b) {
    if (a == b || !seen.insert({a, b}).second)
      return mlir::success();
    pairs.emplace_back(a.getDefiningOp(), b.getDefiningOp());
    return mlir::success(a.getDefiningOp() && b.getDefiningOp() &&
                         mlir::isMemoryEffectFree(a.getDefiningOp()));
  };
  while (!pairs.empty()) {
    auto [a, b] = pairs.pop_back_val();
    if (a->getNumResults() != 1 || a->getNumRegions() != 0 ||
        !mlir::OperationEquivalence::isEquivalentTo(a, b, assumeEqual, nullptr,
                                                    mlir::OperationEquivalence::IgnoreLocations))
      return false;
  }
  return true;
}

} // namespace

Value reuseRead(Context &context, const Value &value) {
  const auto *read = value.as<Tile>();
  std::optional<std::vector<Tile>> &reads = context.frame->reads;
  if (!reads || !read || !read->shape().empty())
    return value;
  for (const Tile &earlier : *reads)
    if (earlier.type == read->type && repeats(earlier.ir.getDefiningOp(), read->ir.getDefiningOp()))
      return earlier;
  reads->push_back(*read);
  return value;
}

} // namespace tilec::frontend
