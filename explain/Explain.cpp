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
  OwningOpRef<ModuleOp> named = module.clone();
  func::FuncOp kernel = *named->getOps<func::FuncOp>().begin();
  Builder b(kernel);
  unsigned index = 0;
  for (const manifest::Argument &argument : signature.arguments)
    if (!argument.absent)
      kernel.setArgAttr(index++, sourceNameName, b.getStringAttr(argument.name));
  if (isDerived)
    kernel->setAttr(derivedName, b.getUnitAttr());
  auto lowered = codegen::lower(*named, options, Stage::Scheduled);
  TILE_TRY(lowered);
  kernel = *(*lowered)->getOps<func::FuncOp>().begin();
  remarkOnLowering(kernel, signature);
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
