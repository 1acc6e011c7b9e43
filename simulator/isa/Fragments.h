//===- Fragments.h - How a warp's registers hold the operands of a matrix product -===//
//
// Lane `l` has rows `l / 4` and `l / 4 + 8`, and is the `l % 4`th of four lanes
// that share each run of columns. `mma` and `wgmma` agree on this.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "simulator/machine/Machine.h"

namespace tilec::sim {

/// One warp's `sum += a @ b`, in doubles: every product is exact, and the sum is rounded once.
struct Product {
  Product(int m, int n, int k) : m(m), n(n), k(k), a(m * k), b(k * n), sum(m * n) {}

  void readA(const Step &step, std::span<const Register> rows, Type type);
  void readB(const Step &step, std::span<const Register> rows, Type type);
  void readSum(const Step &step, std::span<const Register> rows, Type type);
  void multiply(Step &step);
  void writeSum(Step &step, std::span<const Register> rows, Type type, bool saturate) const;

  int m, n, k;
  std::vector<double> a, b, sum; ///< Row-major.
};

inline int elementsPerRegister(Type type) { return std::max(32 / type.bits, 1); }

} // namespace tilec::sim
