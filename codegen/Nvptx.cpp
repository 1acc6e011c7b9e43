//===- Nvptx.cpp - From the LLVM dialect to PTX ---------------------------===//
#include "codegen/Nvptx.h"

#include "codegen/Peepholes.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/PassInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

extern const unsigned char tileLibdevice[];
extern const unsigned long tileLibdeviceSize;

namespace tilec::codegen {
namespace {

// Tiles arrive unrolled and vectorised, and ptxas schedules, hoists and unrolls again, so a short
// cleanup is all that pays. Hoisting or vectorising here would only cost registers.
constexpr llvm::StringLiteral optimisations =
    "always-inline,nvvm-reflect,globaldce,"
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,early-cse,adce)";

Error internal(const llvm::Twine &message) { return {ErrorCode::Internal, message.str()}; }

Expected<std::unique_ptr<llvm::TargetMachine>> createMachine(const sm::Target &target) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string problem;
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!backend)
    return internal(problem);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict; // FuseMultiplies.cpp decides what fuses.
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, target.code.name, "+ptx" + std::to_string(target.code.ptxVersion), options,
      std::nullopt));
}

Status linkLibdevice(llvm::Module &module, const std::string &symbol) {
  if (llvm::none_of(module, [](llvm::Function &f) { return f.getName().starts_with("__nv_"); }))
    return {};
  llvm::StringRef bytes(reinterpret_cast<const char *>(tileLibdevice), tileLibdeviceSize);
  auto library = llvm::getLazyBitcodeModule({bytes, "libdevice"}, module.getContext());
  if (!library)
    return internal("cannot read libdevice: " + toString(library.takeError()));
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(*library), llvm::Linker::LinkOnlyNeeded))
    return internal("cannot link libdevice");
  for (llvm::GlobalValue &value : module.global_values()) {
    if (value.isDeclaration() || value.getName() == symbol)
      continue;
    value.setLinkage(llvm::GlobalValue::InternalLinkage);
    value.setName(symbol + value.getName().str());
    auto *function = llvm::dyn_cast<llvm::Function>(&value);
    if (function && !function->hasFnAttribute(llvm::Attribute::NoInline))
      function->addFnAttr(llvm::Attribute::AlwaysInline);
  }
  return {};
}

/// Keeps LLVM from copying an instruction that a whole warp must reach together into branches.
void markConvergent(llvm::Function &entry) {
  entry.setConvergent();
  for (llvm::Instruction &instruction : llvm::instructions(entry))
    if (auto *call = llvm::dyn_cast<llvm::CallInst>(&instruction); call && call->isInlineAsm()) {
      call->setDoesNotThrow();
      if (llvm::cast<llvm::InlineAsm>(call->getCalledOperand())->hasSideEffects()) {
        call->setConvergent();
      } else {
        call->setDoesNotAccessMemory();
        call->addFnAttr(llvm::Attribute::WillReturn);
      }
    }
}

Status optimise(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, optimisations))
    return internal(toString(std::move(error)));
  passes.run(module, modules);
  return {};
}

/// The back end's pipeline, less the passes that rework addresses or move instructions. Ours are
/// inline PTX on integers, and ptxas schedules, so those only take time: the square of the length.
struct LeanPassManager : llvm::legacy::PassManager {
  /// `canon-freeze` reads the guards of all the loops that come before each one.
  explicit LeanPassManager(const llvm::Function &entry) {
    constexpr std::size_t manyLoops = 32;
    llvm::SmallVector<std::pair<const llvm::BasicBlock *, const llvm::BasicBlock *>> loops;
    llvm::FindFunctionBackedges(entry, loops);
    if (loops.size() > manyLoops)
      leftOut.push_back("canon-freeze");
  }

  void add(llvm::Pass *pass) override {
    const llvm::PassInfo *info = llvm::Pass::lookupPassInfo(pass->getPassID());
    if (info && llvm::is_contained(leftOut, info->getPassArgument()))
      delete pass;
    else
      PassManager::add(pass);
  }

  llvm::SmallVector<llvm::StringRef> leftOut{"separate-const-offset-from-gep",
                                             "slsr",
                                             "nary-reassociate",
                                             "load-store-vectorizer",
                                             "loop-reduce",
                                             "codegenprepare",
                                             "machine-sink"};
};

/// ptxas 13.0 forgets that `abs.s16` and `neg.s16` wrap, and widens their -32768 to 32768. LLVM
/// forms them at many points, so they are caught in its output and done in 32 bits.
std::string withWideSigns(llvm::StringRef line) {
  auto [name, operands] = line.ltrim().split(' ');
  if (name != "abs.s16" && name != "neg.s16")
    return line.str();
  auto [result, source] = operands.trim().split(',');
  return llvm::formatv(
      "\t{{ .reg .s32 wide; cvt.s32.s16 wide,{0} {1}.s32 wide, wide; cvt.u16.u32 {2}, wide; }",
      source, name.take_front(3), result);
}

/// Leaves out the preamble, the empty debug sections, comments and blank lines.
std::string bodyOf(llvm::StringRef ptx) {
  std::string body;
  for (llvm::StringRef line : llvm::split(ptx, '\n')) {
    line = line.split("//").first.rtrim();
    auto opens = [&](llvm::StringRef word) { return line.ltrim().starts_with(word); };
    if (!line.empty() &&
        llvm::none_of(std::array{".version", ".target", ".address_size", ".file", ".section"},
                      opens))
      body.append(withWideSigns(line)).push_back('\n');
  }
  return body;
}

} // namespace

Expected<std::string> runNvptx(mlir::ModuleOp source, const std::string &symbol,
                               const sm::Target &target, NvptxOutput output) {
  auto machine = createMachine(target);
  TILE_TRY(machine);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = mlir::translateModuleToLLVMIR(source, context, symbol);
  if (!module)
    return internal("cannot translate the kernel to LLVM IR");
  module->setTargetTriple((*machine)->getTargetTriple());
  module->setDataLayout((*machine)->createDataLayout());
  markConvergent(*module->getFunction(symbol));
  TILE_TRY(linkLibdevice(*module, symbol));
  TILE_TRY(optimise(*module, **machine));
  applyPeepholes(*module->getFunction(symbol));

  llvm::SmallString<0> text;
  llvm::raw_svector_ostream stream(text);
  if (output == NvptxOutput::LlvmIr) {
    stream << *module;
    return std::string(text);
  }
  LeanPassManager passes(*module->getFunction(symbol));
  if ((*machine)->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile))
    return internal("the NVPTX back end cannot write PTX");
  passes.run(*module);
  return bodyOf(text);
}

} // namespace tilec::codegen
