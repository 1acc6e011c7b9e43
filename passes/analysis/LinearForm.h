//===- LinearForm.h - An integer as a sum of multiples of other values ----===//
//
// `(K - 64 * i) + (64 * i + 3) - K` is the constant 3. It wraps as the values do.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

namespace tilec {

class LinearForm {
public:
  explicit LinearForm(mlir::Value value) { add(value, 1); }

  /// Adds `value * factor`.
  void add(mlir::Value value, uint64_t factor);

  std::optional<int64_t> constant() const;

  llvm::DenseMap<mlir::Value, uint64_t> factors;
  uint64_t offset = 0;

private:
  int budget = 200; ///< Of ops to look through. Any others count as variables.
};

} // namespace tilec
