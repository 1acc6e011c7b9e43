//===- ProductLayouts.h - The layouts that products want ------------------===//
#pragma once

#include "dialects/sm/SmDialect.h"

namespace tilec {

/// The layout of a product's result. A small `sm.fma_product` has none that is better than another.
std::optional<sm::Layout> accumulatorOf(mlir::Operation *product);

/// The layout in which tensor cores take a left operand from registers.
sm::Layout lhsLayoutOf(mlir::Operation *product);

} // namespace tilec
