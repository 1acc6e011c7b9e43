//===- SmToNvvm.cpp - From a scheduled kernel to LLVM and NVVM ------------===//
//
// Two steps. lower/ writes one thread's program, in scalar `arith`, `math` and
// `scf` beside NVVM ops. Upstream's patterns then take those three to the LLVM
// dialect, with calls into libdevice for what the hardware has no instruction.
//
//===----------------------------------------------------------------------===//
#include "codegen/SmToNvvm.h"

#include "codegen/lower/Cluster.h"
#include "codegen/lower/Hardware.h"
#include "codegen/lower/Overlap.h"
#include "codegen/lower/Packing.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Roles.h"
#include "passes/analysis/Settled.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/BinaryFormat/Dwarf.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

constexpr unsigned sharedAddressSpace = 3;

/// Points every op at the innermost line of the kernel's own file, the one that `.loc` names.
void keepOwnLines(func::FuncOp kernel) {
  auto home = kernel.getLoc()->findInstanceOf<FileLineColLoc>();
  kernel.walk([&](Operation *op) {
    Location line = home ? Location(home) : kernel.getLoc();
    op->getLoc()->walk([&](Location each) {
      auto place = dyn_cast<FileLineColRange>(each);
      if (!place || !home || place.getFilename() != home.getFilename())
        return WalkResult::advance();
      line = FileLineColLoc::get(home.getFilename(), place.getStartLine(), place.getStartColumn());
      return WalkResult::interrupt();
    });
    op->setLoc(line);
  });
}

/// Gives `entry` the debug scope without which LLVM writes no `.loc` lines.
void attachScope(LLVM::LLVMFuncOp entry) {
  MLIRContext *context = entry.getContext();
  auto file = LLVM::DIFileAttr::get(context, "source", "");
  auto unit = LLVM::DICompileUnitAttr::get(
      DistinctAttr::create(UnitAttr::get(context)), llvm::dwarf::DW_LANG_C, file,
      StringAttr::get(context, "tilec"), true, LLVM::DIEmissionKind::DebugDirectivesOnly);
  auto scope = LLVM::DISubprogramAttr::get(context, DistinctAttr::create(UnitAttr::get(context)),
                                           unit, file, entry.getNameAttr(), entry.getNameAttr(),
                                           file, 1, 1, LLVM::DISubprogramFlags::Definition,
                                           LLVM::DISubroutineTypeAttr::get(context, {}), {}, {});
  entry->setLoc(FusedLoc::get(context, {entry.getLoc()}, scope));
}

void finishSignature(LLVM::LLVMFuncOp entry, const manifest::Kernel &record, func::FuncOp kernel) {
  OpBuilder b(entry);
  entry.setFunctionType(LLVM::LLVMFunctionType::get(
      LLVM::LLVMVoidType::get(b.getContext()), llvm::to_vector(entry.front().getArgumentTypes())));
  for (auto [index, parameter] : llvm::enumerate(record.parameters)) {
    if (parameter.kind != manifest::Parameter::Kind::TensorMap)
      continue;
    entry.setArgAttr(index, LLVM::LLVMDialect::getByValAttrName(),
                     TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), 128)));
    entry.setArgAttr(index, LLVM::LLVMDialect::getAlignAttrName(), b.getI32IntegerAttr(64));
    entry.setArgAttr(index, NVVM::NVVMDialect::getGridConstantAttrName(), b.getUnitAttr());
  }
  entry->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(), b.getUnitAttr());
  entry->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(),
                 b.getDenseI32ArrayAttr(record.threads * record.packed));
  // Without this, ptxas ignores `setmaxnreg`, and may spill to fit more blocks. But the more blocks
  // of a stream fit, the more they read early.
  if (!startsEarly(kernel) || holds<sm::RolesOp, sm::MmaOp, sm::WgmmaOp, sm::FmaProductOp>(kernel))
    entry->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                   b.getI32IntegerAttr(residentBlocksOf(kernel)));
}

LogicalResult lowerKernel(func::FuncOp kernel, manifest::Kernel &record) {
  bool hasProducer = !kernel.getOps<sm::RolesOp>().empty();
  describeLaunch(kernel, record);
  keepOwnLines(kernel);

  ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
  auto shared = LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(b.getI8Type(), 0), false,
                                       LLVM::Linkage::External, record.symbol + "_shared",
                                       Attribute(), /*alignment=*/1024, sharedAddressSpace);
  auto entry = LLVM::LLVMFuncOp::create(
      b, record.symbol, LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()), {}));
  b.setInsertionPointToStart(entry.addEntryBlock(b));
  Value base = LLVM::PtrToIntOp::create(b, b.getI32Type(), LLVM::AddressOfOp::create(b, shared));

  Thread thread(kernel, &entry.front(), base, record);
  Operation *started = &entry.front().back();
  if (!hasProducer) // One admits the next kernel after its last copy.
    admitEarly(thread, kernel);
  if (record.cluster > 1)
    lowerOverCluster(thread, kernel);
  else if (record.packed > 1)
    lowerPacked(thread, kernel, record.packed);
  else if (hasProducer) // Each role waits for the previous kernel by itself.
    thread.lower(kernel.front());
  else
    lowerOverlapped(thread, kernel.front());
  LLVM::ReturnOp::create(thread.b, ValueRange());
  thread.b.setInsertionPointAfter(started);
  for (auto [parameter, map] : llvm::zip(record.parameters, entry.front().getArguments()))
    if (parameter.kind == manifest::Parameter::Kind::TensorMap)
      thread.b.when(thread.id.equals(0), [&] { hardware::prefetchMap(thread.b, map); });
  finishSignature(entry, record, kernel);
  attachScope(entry);
  kernel.erase();
  return success(thread.succeeded());
}

/// Last op first: each one splits its block, and from the front that would move the same long tail
/// again and again.
void flattenControlFlow(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk<WalkOrder::PreOrder, ReverseIterator>([&](Operation *op) {
    if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
      ops.push_back(op);
  });
  RewritePatternSet patterns(module.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  FrozenRewritePatternSet frozen(std::move(patterns));
  PatternApplicator applicator(frozen);
  applicator.applyDefaultCostModel();
  PatternRewriter rewriter(module.getContext());
  for (Operation *op : ops)
    (void)applicator.matchAndRewrite(op, rewriter); // One that is left fails the conversion.
}

LogicalResult convertScalars(ModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter types(context);
  RewritePatternSet patterns(context);

  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  populateLibDeviceConversionPatterns(types, patterns, /*benefit=*/2);
  populateNVVMToLLVMConversionPatterns(patterns);

  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  target.addLegalDialect<NVVM::NVVMDialect>();
  target.addIllegalOp<NVVM::MBarrierTryWaitParityOp>(); // It has no intrinsic.
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyFullConversion(module, target, std::move(patterns), config);
}

/// Takes the ops that are single instructions out of libdevice's way.
void useIntrinsics(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  module.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    if (isa<math::FmaOp>(op))
      rewriter.replaceOpWithNewOp<LLVM::FMAOp>(op, op->getResultTypes(), op->getOperands());
    else if (isa<math::AbsFOp>(op))
      rewriter.replaceOpWithNewOp<LLVM::FAbsOp>(op, op->getResultTypes(), op->getOperands());
    else if (isa<math::SqrtOp>(op))
      rewriter.replaceOpWithNewOp<LLVM::SqrtOp>(op, op->getResultTypes(), op->getOperands());
  });
}

struct SmToNvvm : PassWrapper<SmToNvvm, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SmToNvvm)
  explicit SmToNvvm(manifest::Kernel *record) : record(record) {}

  StringRef getArgument() const override { return "sm-to-nvvm"; }
  StringRef getDescription() const override { return "Lowers a scheduled kernel to LLVM and NVVM"; }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<cf::ControlFlowDialect, LLVM::LLVMDialect, math::MathDialect, NVVM::NVVMDialect,
                    scf::SCFDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (func::FuncOp kernel : llvm::make_early_inc_range(module.getOps<func::FuncOp>())) {
      manifest::Kernel scratch{kernel.getName().str()};
      if (failed(lowerKernel(kernel, record ? *record : scratch)))
        return signalPassFailure();
    }
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, module->getRegions());
    useIntrinsics(module);
    flattenControlFlow(module);
    if (failed(convertScalars(module)))
      signalPassFailure();
  }

  manifest::Kernel *record;
};

} // namespace

void describeLaunch(func::FuncOp kernel, manifest::Kernel &record) {
  int producerWarps = producerWarpsOf(kernel, residentBlocksOf(kernel));
  record.cluster = sm::clusterOf(kernel);
  record.threads = (sm::numWarpsOf(kernel) / record.cluster + producerWarps) * sm::warpSize;
  record.packed = packsPrograms(kernel) ? sm::warpsPerGroup : 1;
  auto waves = kernel->getAttrOfType<IntegerAttr>(wavesName);
  record.residentBlocks =
      (waves ? int(waves.getInt()) : kernel->hasAttr(persistentName)) * residentBlocksOf(kernel);
  record.dependentLaunch = sm::targetOf(kernel).code.hasDependentLaunch;
  if (auto bytes = kernel->getAttrOfType<IntegerAttr>(sm::sharedBytesName))
    record.sharedBytes = bytes.getInt();
}

std::unique_ptr<Pass> createSmToNvvm(manifest::Kernel *record) {
  return std::make_unique<SmToNvvm>(record);
}

} // namespace tilec::codegen
