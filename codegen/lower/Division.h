//===- Division.h - Quotients of f32s, from the hardware's reciprocal -----===//
#pragma once

#include "codegen/lower/Builder.h"

namespace tilec::codegen {

/// Divides by one register. What depends on that alone is emitted once, when this is made.
class Divisor {
public:
  Divisor(Builder &b, mlir::Value value);

  /// A quotient that is exact if an f32 can hold it, and otherwise within a last place.
  mlir::Value divide(mlir::Value dividend) const;

private:
  Builder &b;
  mlir::Value scale, scaled, reciprocal;
};

} // namespace tilec::codegen
