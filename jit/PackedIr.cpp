//===- PackedIr.cpp - An entry's IR, outside any context ------------------===//
#include "jit/PackedIr.h"

#include "codegen/Backend.h"
#include "jit/Bytes.h"
#include "jit/Store.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace tilec::jit {
namespace {

std::string bytecodeOf(ModuleOp module) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  // Only asking for an older version of the format can fail.
  (void)writeBytecodeToFile(module, stream);
  return bytes;
}

void rename(ModuleOp module, StringRef name) {
  SymbolTable::setSymbolName(&module.getBody()->front(), name);
}

OwningOpRef<ModuleOp> anonymous(ModuleOp module) {
  OwningOpRef<ModuleOp> copy = module.clone();
  rename(*copy, "entry");
  Location nowhere = UnknownLoc::get(module.getContext());
  copy->walk([&](Operation *op) {
    auto line =
        isa<tile::AssertOp>(op) ? op->getLoc()->findInstanceOf<FileLineColLoc>() : FileLineColLoc();
    op->setLoc(line ? line : nowhere);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (BlockArgument argument : block.getArguments())
          argument.setLoc(nowhere);
  });
  return copy;
}

} // namespace

std::unique_ptr<MLIRContext> makeContext() {
  DialectRegistry registry;
  codegen::registerDialects(registry);
  auto context = std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  return context;
}

PackedIr pack(const tile::EntryModule &entry) {
  return {bytecodeOf(*entry.module), entry.hints,
          digestOf(encode(bytecodeOf(*anonymous(*entry.module)), entry.hints))};
}

Expected<Lowered> unpack(const PackedIr &ir, const manifest::Signature &signature) {
  Lowered lowered{makeContext()};
  MLIRContext *context = lowered.context.get();
  context->loadAllAvailableDialects();
  std::string problem;
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &each) { problem = each.str(); });
  OwningOpRef<ModuleOp> module =
      parseSourceString<ModuleOp>(ir.bytecode, ParserConfig(context, /*verifyAfterParse=*/false));
  if (!module)
    return Error{ErrorCode::Internal,
                 "a bug in Tile: cannot read the IR of `" + signature.name + "`: " + problem};
  rename(*module, signature.name);
  lowered.instance = {{std::move(module), signature, ir.hints}};
  return lowered;
}

} // namespace tilec::jit
