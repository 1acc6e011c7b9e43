//===- Peepholes.h - Last changes to LLVM IR, which no pass may undo ------===//
#pragma once

#include "llvm/IR/Function.h"

namespace tilec::codegen {

void applyPeepholes(llvm::Function &entry);

} // namespace tilec::codegen
