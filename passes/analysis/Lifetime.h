//===- Lifetime.h - How long a buffer is in use ---------------------------===//
#pragma once

#include "dialects/sm/SmDialect.h"

namespace tilec {

/// The last op, in the block that defines `buffer`, during which it may be in use.
inline mlir::Operation *lastUseOf(mlir::Value buffer) {
  mlir::Operation *last = buffer.getDefiningOp();
  for (mlir::Operation *user : buffer.getUsers()) {
    // A product reads its operands until it is waited for.
    if (mlir::isa<sm::WgmmaOp>(user))
      user = *user->user_begin();
    user = buffer.getParentBlock()->findAncestorOpInBlock(*user);
    last = last->isBeforeInBlock(user) ? user : last;
  }
  return last;
}

} // namespace tilec
