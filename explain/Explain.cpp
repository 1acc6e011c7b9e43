//===- Explain.cpp - Lowers a kernel, and reads what the passes left ------===//
#include "explain/Explain.h"

#include "explain/Resources.h"
#include "explain/SlowPaths.h"
#include "explain/Work.h"
#include "passes/Passes.h"

using namespace mlir;

namespace tilec::explain {

Expected<report::Kernel> describe(ModuleOp module, const codegen::Options &options,
                                  const manifest::Signature &signature, bool isDerived) {
  auto lowered = codegen::lower(module, options, Stage::Scheduled);
  TILE_TRY(lowered);
  func::FuncOp kernel = *(*lowered)->getOps<func::FuncOp>().begin();
  SlowPaths(signature, isDerived).find(kernel);
  return resourcesOf(kernel, signature);
}

Status countWork(ModuleOp module, const codegen::Options &options,
                 std::span<const uint64_t> arguments, std::array<int64_t, 3> grid,
                 report::Work &work) {
  auto lowered = codegen::lower(module, options, Stage::Fused);
  TILE_TRY(lowered);
  countWork(*(*lowered)->getOps<func::FuncOp>().begin(), arguments, grid, work);
  return {};
}

} // namespace tilec::explain
