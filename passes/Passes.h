//===- Passes.h - The passes, and the pipeline that runs them -------------===//
#pragma once

#include "dialects/sm/SmDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/Pass.h"

namespace tilec {

#define GEN_PASS_DECL
#include "passes/Passes.h.inc"

/// The points at which `tilec --emit` can stop.
enum class Stage { Fused, Sm, Scheduled };

/// Adds the passes that take a kernel from the frontend's output to `last`.
void buildPipeline(mlir::OpPassManager &kernel, Stage last);

/// Makes each pass known by its flag.
void registerPasses();

} // namespace tilec
