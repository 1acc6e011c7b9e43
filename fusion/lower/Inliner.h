//===- Inliner.h - From ops on whole tensors to terms ---------------------===//
#pragma once

#include "fusion/lower/Body.h"
#include "fusion/terms/Formula.h"

#include <map>

namespace tilec::fusion {

/// It remembers its answers, so it must not outlive a change to what is materialised.
class Inliner {
public:
  explicit Inliner(const Body &body) : body(body), pool(body.pool) {}

  /// What `root` does, with everything that it needs and that is not materialised.
  Formula formulaOf(mlir::Operation *root);

  /// The place in its tensor of the element at `indices` of a load, store or atomic.
  template <typename Op>
  Terms indicesOf(Op access, llvm::ArrayRef<Term> indices) {
    Terms place = elements(access.getIndices(), indices);
    for (auto [index, axis] : llvm::zip(place, access.getWindow().value_or(llvm::ArrayRef<int>())))
      index = axis < 0 ? index : pool.add(index, indices[axis]);
    return place;
  }

  Term element(mlir::Value value, llvm::ArrayRef<Term> indices);

private:
  Formula checkOf(tile::AssertOp check);
  Terms elements(mlir::ValueRange values, llvm::ArrayRef<Term> indices);
  /// The extents of `value`, with each ragged one's length for its bound.
  Terms lengthsOf(mlir::Value value);
  /// Whether `indices` are below the lengths of the ragged axes of `value`.
  Term isWithin(mlir::Value value, llvm::ArrayRef<Term> indices);
  /// `term`, or where `axis` is past a ragged `extent` what leaves such a reduction unchanged.
  Term masked(Term term, Term axis, int64_t extent, mlir::arith::AtomicRMWKind kind);
  /// `indices`, after the round if `op` is in a loop.
  Terms inRound(mlir::Operation *op, llvm::ArrayRef<Term> indices) const;
  /// Where the element at `indices` of a materialised value is stored.
  Terms placeOf(mlir::Value value, llvm::ArrayRef<Term> indices);
  Term define(mlir::Value value, llvm::ArrayRef<Term> indices);
  Term defineDot(tile::DotOp dot, llvm::ArrayRef<Term> indices);
  Term defineScan(mlir::OpResult result, llvm::ArrayRef<Term> indices);
  Terms beforeReshape(tile::ReshapeOp reshape, llvm::ArrayRef<Term> indices);
  Term defineGather(tile::GatherOp gather, llvm::ArrayRef<Term> indices);
  Term defineScatter(tile::ScatterOp scatter, llvm::ArrayRef<Term> indices);
  template <typename Op>
  Term effectOf(Op access, llvm::ArrayRef<Term> axes, mlir::Value expected,
                mlir::Operation *atomic);

  const Body &body;
  Pool &pool;
  std::map<std::pair<void *, Terms>, Term> known;
};

} // namespace tilec::fusion
