//===- Entries.h - Reads and writes what an entry's IR says of it ---------===//
//
// The module of a kernel holds one `func.func`. That of a func holds one
// `tile.func`, and a `tile.kernel` for each kernel that it launches. The
// functions that read take ops that have been verified.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/tile/Records.h"
#include "dialects/tile/TileDialect.h"

#include "mlir/IR/OwningOpRef.h"

namespace tilec::tile {

/// An entry whose parameters all have values.
struct EntryModule {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  manifest::Signature signature;
  Hints hints;

  /// Null for a kernel.
  FuncOp func() const;
  /// Replaces a hint here, and in a func's IR and all of its kernels.
  void setHint(const std::string &name, int value);
};

manifest::Signature signatureOf(FuncOp func);
Hints hintsOf(FuncOp func);
std::vector<manifest::Extent> extentsOf(FuncOp func);
std::vector<manifest::Temporary> temporariesOf(FuncOp func);
std::vector<manifest::Operand> inputsOf(FuncOp func);

/// Sets all of the attributes but `extents`.
void describe(FuncOp func, const manifest::Signature &signature, const Hints &hints,
              const std::vector<manifest::Temporary> &temporaries,
              const std::vector<manifest::Operand> &inputs);
/// Appends to `extents`.
void addExtent(FuncOp func, const manifest::Extent &extent);
/// The extent that has this value, which is named if need be.
int64_t extentFor(FuncOp func, const manifest::Expr &value);
/// Undoes `extentFor`.
manifest::Expr valueOfExtent(FuncOp func, int64_t extent);
/// The block's argument for a view or an `i64`, which is added if need be.
mlir::Value inputFor(FuncOp func, const manifest::Operand &operand);
/// Drops the block's arguments that nothing uses, and their `inputs`.
void eraseUnusedInputs(FuncOp func);

manifest::Signature signatureOf(KernelOp kernel);
/// Moves `kernel` into the module of a func, under a symbol that is not yet taken.
KernelOp embed(mlir::ModuleOp module, EntryModule kernel);
/// A copy of `kernel`, in a module of its own.
EntryModule extract(KernelOp kernel);

/// Its `kernel` is left as 0, since only a plan numbers its kernels.
manifest::Launch launchOf(LaunchOp launch);
KernelOp kernelOf(LaunchOp launch);
/// The numbers of the tensors that it writes.
llvm::SmallVector<int> writesOf(LaunchOp launch, KernelOp kernel);

} // namespace tilec::tile
