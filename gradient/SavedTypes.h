//===- SavedTypes.h - How precisely a value is saved ----------------------===//
#pragma once

#include "mlir/IR/Value.h"

namespace tilec::gradient {

/// A layer's `f32` sums of `bf16` products are rounded, where that costs a gradient no more bits
/// than its own products do. A `bool` is a byte.
mlir::Type savedTypeOf(mlir::Value value);

} // namespace tilec::gradient
