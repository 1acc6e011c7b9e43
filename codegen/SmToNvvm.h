//===- SmToNvvm.h - From a scheduled kernel to the LLVM and NVVM dialects -===//
#pragma once

#include "runtime/manifest/Kernel.h"

#include <memory>

namespace mlir {
class Pass;
} // namespace mlir

namespace tilec::codegen {

/// A pass over a module of one kernel. It names the entry `record->symbol`, and fills in how to
/// launch it. With no record, the entry keeps the kernel's name.
std::unique_ptr<mlir::Pass> createSmToNvvm(manifest::Kernel *record = nullptr);

} // namespace tilec::codegen
