//===- Entry.cpp - Checks one kernel or func, and emits it ----------------===//
#include "frontend/check/Entry.h"

#include "frontend/check/Bounds.h"
#include "frontend/check/Calls.h"
#include "frontend/check/Decorators.h"
#include "frontend/check/Derivations.h"
#include "frontend/check/Funcs.h"
#include "frontend/check/Gradients.h"
#include "frontend/check/Sightings.h"
#include "frontend/check/Signature.h"
#include "gradient/Logits.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/ScopeExit.h"

namespace tilec::frontend {
namespace {

/// Makes the entry's op, and goes on emitting in its block.
void beginEntry(Emitter &emitter, const EntryOutline &outline) {
  mlir::OpBuilder &builder = emitter.builder;
  emitter.instance.module = mlir::ModuleOp::create(emitter.location());
  builder.setInsertionPointToEnd(emitter.instance.module->getBody());
  if (outline.isFunc) {
    auto op = emitter.create<tile::FuncOp>(outline.name, builder.getDictionaryAttr({}), nullptr,
                                           nullptr, nullptr, nullptr);
    emitter.func = {op};
    emitter.entry = &op.getRegion().emplaceBlock();
  } else {
    auto op = emitter.create<mlir::func::FuncOp>(outline.name, builder.getFunctionType({}, {}));
    emitter.entry = op.addEntryBlock();
  }
  builder.setInsertionPointToEnd(emitter.entry);
}

/// Gives that op what is known only once its body has been checked.
void endEntry(Emitter &emitter) {
  const manifest::Signature &signature = emitter.instance.signature;
  if (emitter.inFunc())
    return emitter.describeFunc();
  mlir::OpBuilder &builder = emitter.builder;
  emitter.create<mlir::func::ReturnOp>();
  auto kernel = mlir::cast<mlir::func::FuncOp>(emitter.entry->getParentOp());
  kernel.setType(builder.getFunctionType(emitter.entry->getArgumentTypes(), {}));
  size_t numArguments = kernel.getNumArguments() - signature.dimensions.size();
  kernel->setAttr(tile::numArgumentsName, builder.getI32IntegerAttr(numArguments));
  kernel->setAttr(tile::gridRankName, builder.getI32IntegerAttr(signature.grid.size()));
}

} // namespace

static Instance instantiate(Context &context, const Item &entry, const EntryOutline &outline,
                            const manifest::Definitions &definitions) {
  Emitter &emitter = context.emitter;
  Frame top{&entry};
  llvm::SaveAndRestore inFrame(context.frame, &top);
  Step step(context, entry.place);
  emitter.invoke = [&](const Value &callee, llvm::ArrayRef<Value> arguments) {
    llvm::SaveAndRestore elementwise(context.combining, true);
    return callValue(context, callee, "combine",
                     std::vector(arguments.size(), Expr{.place = emitter.place}), arguments);
  };
  emitter.invokePrelude = [&](const std::string &name, llvm::ArrayRef<Value> arguments) {
    return callValue(context, context.prelude.find(name), name,
                     std::vector(arguments.size(), Expr{.place = emitter.place}), arguments);
  };
  if (!outline.isFunc && !entry.results.empty())
    emitter.fail(Mistake::Declaration, "a kernel has no results; give it an `out` argument");

  manifest::Signature &signature = context.instance.signature;
  signature.name = outline.name;
  beginEntry(emitter, outline);
  emitter.differentiates = outline.isFunc && usesGrad(context, entry);

  declareSignature(context, outline, definitions);
  for (const Expr &decorator : entry.decorators)
    applyDecorator(context, decorator);
  if (signature.grid.empty() && !outline.isFunc)
    emitter.fail(Mistake::Declaration, quote(entry.name) + " needs a `@grid(...)` above it");

  try {
    executeBody(context, entry);
    if (context.mistakes.empty())
      checkFuncReturned(context);
  } catch (Diagnostic &mistake) {
    record(context.mistakes, mistake);
  }
  if (!context.mistakes.empty())
    throw Diagnostics(context.mistakes);
  emitIndexChecks(emitter);
  endEntry(emitter);
  if (emitter.differentiates) {
    if (entry.derivation && entry.derivation->splitsLogits)
      gradient::splitLogits(emitter.func->op);
    differentiate(context);
    emitIndexChecks(emitter); // For what the rules have added.
  }
  return std::move(context.instance);
}

Instance checkEntry(mlir::MLIRContext &ir, const File &file, const File &prelude, Language language,
                    const Item &entry, const EntryOutline &outline,
                    const manifest::Definitions &definitions, const Context *launcher,
                    Sightings *sightings) {
  Sightings ofLastRound;
  llvm::scope_exit keep([&] {
    if (sightings)
      sightings->merge(ofLastRound);
  });
  for (WeakFloats::Sites wide;;) {
    bool isSecondRound = !wide.empty();
    Context context(ir, file, prelude, language, wide);
    ofLastRound = {};
    context.sightings = sightings ? &ofLastRound : nullptr;
    context.depth = launcher ? launcher->depth : 0;
    if (launcher && prelude.find(entry.name) == &entry)
      context.emitter.caller = launcher->emitter.caller;
    Instance instance = instantiate(context, entry, outline, definitions);
    if (wide = context.emitter.weak.wanted(); wide.empty() || isSecondRound)
      return instance;
  }
}

} // namespace tilec::frontend
