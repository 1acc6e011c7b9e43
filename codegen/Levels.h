//===- Levels.h - Cheap ways from quantised weights to floats -------------===//
#pragma once

#include "llvm/IR/Function.h"

namespace tilec::codegen {

void convertLevels(llvm::Function &entry);

} // namespace tilec::codegen
