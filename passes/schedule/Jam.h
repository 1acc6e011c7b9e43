//===- Jam.h - Starting two iterations' products together -----------------===//
#pragma once

#include "dialects/sm/SmDialect.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilec {

/// Unroll and jam, for a loop that computes with the result of its one `product`. The second
/// product of each pair then runs under the first one's arithmetic. Says whether it could.
///
///   for i { t = a[i] @ b[i]; acc += t * s[i] }
///     =>  for i in pairs { t = a[i] @ b[i]; u = a[i + 1] @ b[i + 1]; acc += t * s[i]; acc += u *
///     s[i + 1] }
///
/// `loop` itself is left with the odd iteration.
bool jam(mlir::scf::ForOp loop, sm::WgmmaOp product);

} // namespace tilec
