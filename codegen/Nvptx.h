//===- Nvptx.h - From the LLVM dialect to PTX -----------------------------===//
#pragma once

#include "support/Expected.h"
#include "target/Target.h"

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace tilec::codegen {

enum class NvptxOutput { LlvmIr, Ptx };

/// Links libdevice in, optimises and prints the entry `symbol`. PTX comes without its preamble,
/// and every name in it starts with `symbol`, so that several can share a file.
Expected<std::string> runNvptx(mlir::ModuleOp module, const std::string &symbol,
                               const sm::Target &target, NvptxOutput output);

} // namespace tilec::codegen
