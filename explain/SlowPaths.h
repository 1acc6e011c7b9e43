//===- SlowPaths.h - What lowering will do the slow way, and why ----------===//
//
// A pass that declines says why itself (passes/analysis/Remarks.h). This adds remarks
// for what no pass decides: how wide each access is, which atomics have an
// instruction, and what cannot fit in registers.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "manifest/Signature.h"
#include "passes/analysis/Access.h"

namespace tilec::explain {

/// Whether a subscript changes along with the contiguous one, so that elements move singly.
bool isScattered(const Access &access);

void remarkOnLowering(mlir::func::FuncOp kernel, const manifest::Signature &signature);

} // namespace tilec::explain
