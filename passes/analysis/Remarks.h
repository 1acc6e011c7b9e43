//===- Remarks.h - Telling the user why something is slow -----------------===//
//
// The pass that declines says why, as a remark at the source's line and in a
// user's words: what is slow, `because` of what, and after a semicolon any remedy.
// `tilec explain` prints them, and a compilation drops them.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilec {

/// On a kernel that was derived from a func.
constexpr llvm::StringLiteral derivedName = "tile.derived";
/// On an argument: what the source calls it. A func's temporary has an empty name.
constexpr llvm::StringLiteral sourceNameName = "tile.name";

struct Cause {
  std::string reason;
  std::string remedy;
  bool remedyIsForKernels = false; ///< It changes tiles or subscripts, which a func leaves open.
};

inline Cause tooLarge(std::string reason) { return {std::move(reason), "use smaller tiles", true}; }

void remark(mlir::Operation *op, const llvm::Twine &what, const Cause &cause);
void remark(mlir::func::FuncOp kernel, mlir::Location location, const llvm::Twine &what,
            const Cause &cause);

/// The tensor behind `view`, as a remark names it.
std::string nameOf(mlir::Value view);

} // namespace tilec
