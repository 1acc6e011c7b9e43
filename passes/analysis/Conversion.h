//===- Conversion.h - An operand that is a function of one loaded tile ----===//
#pragma once

#include "passes/analysis/Transfer.h"

namespace tilec {

/// Each element follows from the same element of `raw`, and from scalars: `bf16(v8[cols, :] * s)`.
class Conversion {
public:
  static std::optional<Conversion> of(mlir::Value tile);

  /// Writes the function of one element, for `sm.transform`.
  void buildFunction(mlir::Region &function) const;

  Transfer raw;
  bool transposed = false; ///< Whether the load is transposed before it is converted.

private:
  bool collect(mlir::Value value);

  mlir::Value leaf;
  llvm::SetVector<mlir::Operation *> ops; ///< Operands first.
  int depth = 0;
};

} // namespace tilec
