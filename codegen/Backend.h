//===- Backend.h - From the tile dialect to PTX ---------------------------===//
#pragma once

#include "manifest/Kernel.h"
#include "support/Expected.h"

#include <map>
#include <string>
#include <string_view>

namespace mlir {
class DialectRegistry;
class ModuleOp;
template <typename Op>
class OwningOpRef;
} // namespace mlir

namespace tilec {
enum class Stage;
} // namespace tilec

namespace tilec::codegen {

struct Options {
  std::string arch = "sm_90a";
  std::string symbol; ///< The PTX entry's name: ASCII letters, digits and underscores.
  manifest::Facts facts;
  std::map<std::string, int> hints; ///< `warps` and `stages`.
  bool precise = false;
};

struct CompiledKernel {
  manifest::Kernel kernel;
  /// The entry and all that it uses. Any number of these may follow one `ptxPreamble`.
  std::string ptx;
};

/// Registers what a context needs before `compile` or `emit` runs in it.
void registerDialects(mlir::DialectRegistry &registry);

/// Compiles the one kernel in `module`, which is left as it was. Warnings, and errors that have a
/// place in the source, go to the context's diagnostic handlers.
Expected<CompiledKernel> compile(mlir::ModuleOp module, const Options &options);

/// The text of the kernel at `stage`: `fused`, `sm`, `scheduled`, `nvvm` or `llvm`.
Expected<std::string> emit(mlir::ModuleOp module, const Options &options, std::string_view stage);

/// A copy of the kernel, taken as far as `last`.
Expected<mlir::OwningOpRef<mlir::ModuleOp>> lower(mlir::ModuleOp module, const Options &options,
                                                  Stage last);

/// The PTX version, times ten, that `kernel` needs whatever its target; or 0.
int leastPtxVersion(const CompiledKernel &compiled);

/// The directives that open a PTX file whose `.loc` lines refer to `sourceName`.
Expected<std::string> ptxPreamble(std::string_view arch, std::string_view sourceName,
                                  int leastVersion);

} // namespace tilec::codegen
