//===- Waits.h - Waiting for each product as late as may be ---------------===//
#pragma once

#include "dialects/sm/SmDialect.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilec {

/// If nothing in `loop` looks at the sums of its `products`, each waits only for that of the
/// iteration before, whose buffers it then releases. Says whether it could.
///
///   for { wgmma; wait 0; release }
///     =>  for { wgmma; wait 1; release unless first }; wait 0; release if it ran
bool leaveInFlight(mlir::scf::ForOp loop, llvm::ArrayRef<sm::WgmmaOp> products);

/// Moves each wait of `block` down to the first use of its result, with the releases of the buffers
/// that its product reads, and then counts what may still be pending. A product that only goes on
/// with another's sum does not wait for it.
///
///   s = q @ k; wait 0; t = u @ v; wait 0; f(s); g(t)
///     =>  s = q @ k; t = u @ v; wait 1; f(s); wait 0; g(t)
void sinkWaits(mlir::Block *block);

} // namespace tilec
