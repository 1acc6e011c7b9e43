//===- Debugging.cpp - Lowers `print` and `assert` ------------------------===//
//
// Both call into the driver: `print` from the block's first thread, and `assert` from
// each that owns a false element. Text is only ever written as an array of bytes, so
// nothing in it can be taken for PTX.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/Thread.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

LLVM::LLVMFuncOp entryOf(Builder &b) { return cast<LLVM::LLVMFuncOp>(b.function()); }

Value stringConstant(Thread &thread, StringRef text) {
  constexpr unsigned globalAddressSpace = 1;
  Builder &b = thread.b;
  LLVM::LLVMFuncOp entry = entryOf(b);
  OpBuilder top(entry);
  std::string bytes = text.str() + '\0';
  auto global = LLVM::GlobalOp::create(
      top, entry.getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), bytes.size()),
      /*isConstant=*/true, LLVM::Linkage::Internal,
      (entry.getName() + "_text" + Twine(thread.numStrings++)).str(), b.getStringAttr(bytes),
      /*alignment=*/1, globalAddressSpace);
  return LLVM::AddrSpaceCastOp::create(b, LLVM::LLVMPointerType::get(b.getContext()),
                                       Value(LLVM::AddressOfOp::create(b, global)));
}

void callDriver(Builder &b, StringRef name, Type result, ArrayRef<Value> arguments) {
  LLVM::LLVMFuncOp entry = entryOf(b);
  auto callee = entry->getParentOfType<ModuleOp>().lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    OpBuilder top = OpBuilder::atBlockBegin(entry->getBlock());
    auto type =
        LLVM::LLVMFunctionType::get(result, llvm::to_vector(ValueRange(arguments).getTypes()));
    callee = LLVM::LLVMFuncOp::create(top, b.getUnknownLoc(), name, type);
  }
  LLVM::CallOp::create(b, callee, arguments);
}

void lowerPrint(Thread &thread, tile::PrintOp print) {
  Builder &b = thread.b;
  Values values = thread.getAll(print.getValues(), print);
  Value list = b.variable(b.getI64Type(), std::max<int64_t>(values.size(), 1));
  for (auto [index, value] : llvm::enumerate(values))
    LLVM::StoreOp::create(b, value,
                          LLVM::GEPOp::create(b, list.getType(), b.getI64Type(), list,
                                              ArrayRef<LLVM::GEPArg>(static_cast<int32_t>(index))));
  callDriver(b, "vprintf", b.getI32Type(), {stringConstant(thread, print.getFormat()), list});
}

void lowerFailure(Thread &thread, tile::AssertOp check) {
  Builder &b = thread.b;
  auto place = check.getLoc()->findInstanceOf<FileLineColLoc>();
  callDriver(b, "__assertfail", LLVM::LLVMVoidType::get(b.getContext()),
             {stringConstant(thread, check.getMessage()),
              stringConstant(thread, place ? place.getFilename().getValue() : ""),
              b.i32(place ? place.getLine() : 0),
              stringConstant(thread, "kernel"), // Its own name may be the compiler's.
              /*the size of a character*/ b.i32(1).to(64)});
}

Int fails(Thread &thread, Value condition) {
  Placement placement = thread.placementOf(condition);
  Ints origin = thread.originIn(placement);
  Int found = thread.b.boolean(false);
  for (auto [index, holds] : llvm::enumerate(thread.get(condition))) {
    Int isFalse = thread.b.wrap(holds).equals(0);
    for (auto [axis, offset] : llvm::enumerate(placement.offsetOf(index)))
      if (placement.isPadded(axis))
        isFalse = isFalse & (origin[axis] + offset < placement.shape[axis]);
    found = found | isFalse;
  }
  return found & thread.ownsElements(placement);
}

} // namespace

bool lowerDebugging(Thread &thread, Operation *op) {
  if (auto print = dyn_cast<tile::PrintOp>(op))
    thread.b.when(thread.id.equals(0), [&] { lowerPrint(thread, print); });
  else if (auto check = dyn_cast<tile::AssertOp>(op))
    thread.b.when(fails(thread, check.getCondition()), [&] { lowerFailure(thread, check); });
  else
    return false;
  return true;
}

} // namespace tilec::codegen
