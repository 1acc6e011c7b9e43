//===- FuncOps.cpp - Verifies funcs, their kernels and their launches -----===//
#include "dialects/tile/ElementTypes.h"
#include "dialects/tile/Entries.h"
#include "manifest/Consistency.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tilec::tile {
namespace {

using manifest::FuncScope;
using manifest::Signature;
using Operands = std::vector<manifest::Operand>;

template <typename T>
LogicalResult verifyRecord(Operation *op, StringRef name) {
  if (!Record<T>::read(op->getAttr(name)))
    return op->emitOpError("cannot read its `") << name << "`";
  return success();
}

/// Checks what a func and a kernel both have.
LogicalResult verifyEntry(Operation *op) {
  if (failed(verifyRecord<Signature>(op, "signature")) || failed(verifyRecord<Hints>(op, "hints")))
    return failure();
  Signature signature = *Record<Signature>::read(op->getAttr("signature"));
  if (!isSound(signature))
    return op->emitOpError("has a signature that contradicts itself");
  if (isFunc(signature) != isa<FuncOp>(op))
    return op->emitOpError(isa<FuncOp>(op) ? "cannot have a grid" : "needs a grid");
  return success();
}

LogicalResult verifyExtents(FuncOp func, const FuncScope &scope) {
  std::vector<manifest::Extent> extents = extentsOf(func);
  for (auto [index, extent] : llvm::enumerate(extents))
    if (!scope.has(extent.value))
      return func.emitOpError("computes extent ") << index << " from what its signature lacks";
  WalkResult walked = func.getBody()->walk([&](Operation *op) -> WalkResult {
    for (Type type : op->getResultTypes())
      for (int64_t extent : shapeOf(type))
        if (extent < -std::ssize(extents))
          return op->emitOpError("has the extent ") << extent << ", which its func does not name";
    return WalkResult::advance();
  });
  return failure(walked.wasInterrupted());
}

LogicalResult verifyInputs(FuncOp func, const FuncScope &scope) {
  Operands inputs = inputsOf(func);
  Block &body = *func.getBody();
  if (inputs.size() != body.getNumArguments())
    return func.emitOpError("needs one input for each of its block's ")
           << body.getNumArguments() << " arguments";
  for (auto [index, input, type] : llvm::enumerate(inputs, body.getArgumentTypes())) {
    const auto *view = std::get_if<manifest::View>(&input);
    const auto *scalar = std::get_if<manifest::Expr>(&input);
    if (isa<PointerType>(type) ? !view : !scalar || !elementTypeOf(type))
      return func.emitOpError("cannot take input ") << index << " as " << type;
    if (view ? !scope.has(*view) : !scope.has(*scalar))
      return func.emitOpError("takes input ") << index << " from what it does not have";
  }
  return success();
}

/// The func checks this for its launches, so that each signature is read only once.
LogicalResult verifyLaunches(FuncOp func, const FuncScope &scope) {
  DenseMap<Attribute, std::optional<Signature>> kernels;
  for (KernelOp kernel : cast<ModuleOp>(func->getParentOp()).getOps<KernelOp>())
    kernels[kernel.getSymNameAttr()] = Record<Signature>::read(kernel.getSignatureAttr());
  for (LaunchOp launch : func.getOps<LaunchOp>()) {
    auto found = kernels.find(launch.getKernelAttr().getAttr());
    if (found == kernels.end())
      return launch.emitOpError("finds no `tile.kernel` named ") << launch.getKernelAttr();
    if (!found->second)
      continue; // The kernel's own verifier reports that.
    const std::vector<manifest::Argument> &arguments = found->second->arguments;
    Operands operands = launchOf(launch).operands;
    if (operands.size() != arguments.size())
      return launch.emitOpError("must pass something for each of the kernel's ")
             << arguments.size() << " arguments";
    for (auto [operand, argument] : llvm::zip_equal(operands, arguments))
      if (!scope.canPass(operand, argument))
        return launch.emitOpError("passes something that does not suit `") << argument.name << "`";
  }
  return success();
}

} // namespace

LogicalResult FuncOp::verifyRegions() {
  if (failed(verifyEntry(*this)) ||
      failed(verifyRecord<std::vector<manifest::Extent>>(*this, "extents")) ||
      failed(verifyRecord<std::vector<manifest::Temporary>>(*this, "temporaries")) ||
      failed(verifyRecord<Operands>(*this, "inputs")))
    return failure();
  Signature signature = signatureOf(*this);
  std::vector<manifest::Temporary> temporaries = temporariesOf(*this);
  FuncScope scope(signature, temporaries);
  for (auto [index, temporary] : llvm::enumerate(temporaries))
    if (!scope.has(temporary.shape))
      return emitOpError("sizes temporary ") << index << " by what its signature lacks";
  return success(succeeded(verifyExtents(*this, scope)) && succeeded(verifyInputs(*this, scope)) &&
                 succeeded(verifyLaunches(*this, scope)));
}

LogicalResult KernelOp::verifyRegions() {
  if (failed(verifyEntry(*this)))
    return failure();
  if (!llvm::hasSingleElement(*getBody()) || !isa<func::FuncOp>(getBody()->front()))
    return emitOpError("must hold one `func.func`");
  Signature signature = signatureOf(*this);
  size_t wanted = signature.dimensions.size() +
                  std::ranges::count(signature.arguments, false, &manifest::Argument::absent);
  if (cast<func::FuncOp>(getBody()->front()).getNumArguments() != wanted)
    return emitOpError("needs its function to take the signature's ")
           << wanted << " arguments and dimensions";
  return success();
}

LogicalResult ParallelOp::verifyRegions() {
  if ((*this)->getParentOfType<ParallelOp>())
    return emitOpError("cannot stand in another");
  if (getBody()->getNumArguments() != 1 || !getBody()->getArgument(0).getType().isInteger(64))
    return emitOpError("needs one `i64` to count its rounds");
  return success();
}

LogicalResult LaunchOp::verify() { return verifyRecord<Operands>(*this, "passed"); }

} // namespace tilec::tile
