//===- Temporary.h - A tensor that a gradient adds to the workspace -------===//
#pragma once

#include "dialects/tile/Entries.h"
#include "gradient/Var.h"

namespace tilec::gradient {

/// Each method emits at the builder's place, which the constructor's must come before.
class Temporary {
public:
  /// No extent of `shape` is ragged.
  Temporary(mlir::ImplicitLocOpBuilder &builder, mlir::Type element, llvm::ArrayRef<int64_t> shape);

  /// Emits a view of the elements that `place` names in another tensor of this shape.
  mlir::Value viewLike(manifest::View place) const;
  /// A null value is zeros.
  void fill(Var value) const;
  Var read() const;

  Shape shape;
  mlir::Value view;

private:
  mlir::ImplicitLocOpBuilder *builder;
  mlir::Type element;
  int tensor;
};

tile::FuncOp funcOf(const mlir::OpBuilder &builder);
/// The func's input that a `tile.view` is made from.
manifest::View placeOf(mlir::Value view);

Var zeros(mlir::ImplicitLocOpBuilder &builder, mlir::Type element, llvm::ArrayRef<int64_t> shape);
Var load(mlir::ImplicitLocOpBuilder &builder, mlir::Value view, llvm::ArrayRef<Var> indices,
         llvm::ArrayRef<int64_t> shape);
void store(Var value, mlir::Value view, llvm::ArrayRef<Var> indices, Var mask = {});

} // namespace tilec::gradient
