//===- SmToNvvm.h - From a scheduled kernel to the LLVM and NVVM dialects -===//
#pragma once

#include "manifest/Kernel.h"

#include <memory>

namespace mlir {
class Pass;
namespace func {
class FuncOp;
} // namespace func
} // namespace mlir

namespace tilec::codegen {

/// Fills in the shape of a scheduled kernel's launch: all of `record` from `threads` on.
void describeLaunch(mlir::func::FuncOp kernel, manifest::Kernel &record);

/// A pass over a module of one kernel. It names the entry `record->symbol`, and fills in how to
/// launch it. With no record, the entry keeps the kernel's name.
std::unique_ptr<mlir::Pass> createSmToNvvm(manifest::Kernel *record = nullptr);

} // namespace tilec::codegen
