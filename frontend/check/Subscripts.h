//===- Subscripts.h - Subscripts of tensors, tiles and tuples -------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

/// A `Selection` if the base is a tensor, and otherwise the value. In a func, any tile counts as
/// a tensor if the result is to stay `unread`.
Value evaluateSubscript(Context &context, const Expr &expr, bool unread = false,
                        bool mayLeave = false);
/// In a func the subscripts must stay inside the tensor, unless they `mayLeave` it.
Selection accessTensor(Context &context, const Tensor &tensor, llvm::ArrayRef<Expr> subscripts,
                       bool paired, bool mayLeave = false);

} // namespace tilec::frontend
