//===- Backend.cpp - From the tile dialect to PTX -------------------------===//
#include "codegen/Backend.h"

#include "codegen/Nvptx.h"
#include "codegen/SmToNvvm.h"
#include "passes/Passes.h"
#include "passes/analysis/Facts.h"
#include "support/Interrupt.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

Expected<const sm::Target *> targetOf(std::string_view arch) {
  if (const sm::Target *target = sm::findTarget(arch))
    return target;
  auto names = llvm::map_range(sm::targets, [](const sm::Target &target) { return target.name; });
  return Error{ErrorCode::Argument, llvm::formatv("there is no target `{0}`; there are {1}", arch,
                                                  llvm::join(names, ", "))};
}

struct StopIfInterrupted final : PassInstrumentation {
  void runBeforePass(Pass *pass, Operation *) override {
    if (isInterrupted())
      signalPassFailure(pass);
  }
};

/// One run of the passes, with all that they said.
struct Attempt {
  Attempt(ModuleOp source, const Options &options, Stage last, manifest::Kernel *record,
          bool frugal)
      : module(source.clone()) {
    MLIRContext *context = source.getContext();
    func::FuncOp kernel = *module->getOps<func::FuncOp>().begin();
    attachFacts(kernel, options.facts);
    for (const auto &[name, value] : options.hints)
      attachHint(kernel, name, value);
    kernel->setAttr(sm::archName, StringAttr::get(context, options.arch));
    if (options.precise)
      kernel->setAttr(preciseName, UnitAttr::get(context));
    if (frugal)
      kernel->setAttr(frugalName, UnitAttr::get(context));

    PassManager passes(context), toNvvm(context);
    buildPipeline(passes.nest<func::FuncOp>(), last);
    // Verifying takes longer than most passes do, so it is done only at each end.
    passes.enableVerifier(false);
    if (record)
      toNvvm.addPass(createSmToNvvm(record));
    for (PassManager *each : {&passes, &toNvvm})
      each->addInstrumentation(std::make_unique<StopIfInterrupted>());
    ScopedDiagnosticHandler keeping(context,
                                    [&](Diagnostic &each) { said.push_back(std::move(each)); });
    worked = succeeded(verify(*module)) && succeeded(passes.run(*module)) &&
             succeeded(verify(*module)) && succeeded(toNvvm.run(*module));
  }

  bool overflowed() {
    return !worked && llvm::any_of(module->getOps<func::FuncOp>(), [](func::FuncOp kernel) {
      return kernel->hasAttr(overflowsName);
    });
  }

  OwningOpRef<ModuleOp> module;
  std::vector<Diagnostic> said;
  bool worked;
};

/// A copy of `source` taken to `last`, and then to NVVM if there is a `record` to fill in.
Expected<OwningOpRef<ModuleOp>> lower(ModuleOp source, const Options &options, Stage last,
                                      manifest::Kernel *record) {
  TILE_TRY(targetOf(options.arch));
  Attempt attempt(source, options, last, record, /*frugal=*/false);
  // Operands get their buffers before the total is known.
  if (attempt.overflowed())
    if (Attempt again(source, options, last, record, /*frugal=*/true); again.worked)
      attempt = std::move(again);
  for (Diagnostic &each : attempt.said)
    source.getContext()->getDiagEngine().emit(std::move(each));
  TILE_TRY(checkInterrupt());
  if (!attempt.worked)
    return Error{ErrorCode::Program, "the kernel cannot be compiled for " + options.arch};
  return std::move(attempt.module);
}

/// At most, since a scalar may take less than 8.
int64_t parameterBytes(const manifest::Kernel &kernel) {
  int64_t bytes = 0;
  for (const manifest::Parameter &each : kernel.parameters)
    bytes = each.kind == manifest::Parameter::Kind::TensorMap ? llvm::alignTo(bytes, 64) + 128
                                                              : bytes + 8;
  return bytes;
}

} // namespace

void registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, func::FuncDialect, math::MathDialect, scf::SCFDialect,
                  tile::TileDialect, sm::SmDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

Expected<OwningOpRef<ModuleOp>> lower(ModuleOp module, const Options &options, Stage last) {
  return lower(module, options, last, nullptr);
}

Expected<CompiledKernel> compile(ModuleOp module, const Options &options) {
  manifest::Kernel record{options.symbol, options.facts};
  auto lowered = lower(module, options, Stage::Scheduled, &record);
  TILE_TRY(lowered);
  if (constexpr int64_t most = 32764; parameterBytes(record) > most)
    return Error{ErrorCode::Program,
                 llvm::formatv("a kernel's arguments take {0} bytes, but a launch holds {1}; "
                               "stack tensors of one shape, or pass scalars in a tensor",
                               parameterBytes(record), most)};
  auto ptx = runNvptx(**lowered, options.symbol, **targetOf(options.arch), NvptxOutput::Ptx);
  TILE_TRY(ptx);
  return CompiledKernel{record, *ptx};
}

Expected<std::string> emit(ModuleOp module, const Options &options, std::string_view stage) {
  bool isLate = stage == "nvvm" || stage == "llvm";
  if (!isLate && stage != "fused" && stage != "sm" && stage != "scheduled")
    return Error{ErrorCode::Argument, llvm::formatv("there is no stage `{0}`", stage)};
  Stage last = stage == "fused" ? Stage::Fused : stage == "sm" ? Stage::Sm : Stage::Scheduled;
  manifest::Kernel record{options.symbol};
  auto lowered = lower(module, options, last, isLate ? &record : nullptr);
  TILE_TRY(lowered);
  if (stage == "llvm")
    return runNvptx(**lowered, options.symbol, **targetOf(options.arch), NvptxOutput::LlvmIr);
  std::string text;
  llvm::raw_string_ostream stream(text);
  (*lowered)->print(stream);
  return text;
}

int leastPtxVersion(const CompiledKernel &compiled) {
  // Version 8.1 brought `st.async`, more than 4 KiB of parameters, and atomics on vectors.
  const auto &[kernel, ptx] = compiled;
  return kernel.cluster > 1 || parameterBytes(kernel) > 4096 ||
                 StringRef(ptx).contains(".global.add.v")
             ? 81
             : 0;
}

Expected<std::string> ptxPreamble(std::string_view arch, std::string_view sourceName,
                                  int leastVersion) {
  auto target = targetOf(arch);
  TILE_TRY(target);
  // ptxas takes only ASCII, and nothing in the name may end the string or open a comment.
  std::string name(sourceName);
  for (char &c : name)
    c = llvm::isAlnum(c) || StringRef("._-+/ ").contains(c) ? c : '_';
  int version = std::max(leastVersion, (*target)->code.ptxVersion);
  return llvm::formatv(".version {0}.{1}\n.target {2}\n.address_size 64\n.file 1 \"{3}\"\n",
                       version / 10, version % 10, (*target)->code.name, name)
      .str();
}

} // namespace tilec::codegen
