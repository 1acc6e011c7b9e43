//===- SmDialect.cpp - Registers the sm dialect, and verifies its ops -----===//
#include "dialects/sm/SmDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/sm/SmDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/sm/SmAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/sm/SmTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/sm/SmOps.cpp.inc"

using namespace mlir;

namespace tilec::sm {
namespace {
/// Prints each layout once, at the top of the file.
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;
  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    if (!isa<LayoutAttr>(attribute))
      return AliasResult::NoAlias;
    os << "layout";
    return AliasResult::FinalAlias;
  }
};
} // namespace

void SmDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/sm/SmAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/sm/SmTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/sm/SmOps.cpp.inc"
      >();
  addInterfaces<Aliases>();
}

int numWarpsOf(Operation *op) {
  Operation *kernel = isa<func::FuncOp>(op) ? op : op->getParentOfType<func::FuncOp>();
  auto warps = kernel->getAttrOfType<IntegerAttr>(warpsName);
  return warps ? warps.getInt() : warpsPerGroup;
}

static LogicalResult verifyFits(Operation *op, RankedTensorType tile, BufferType buffer) {
  if (tile.getElementType() != buffer.getTile().getElementType() ||
      !llvm::equal(tile.getShape(), buffer.getShape(), std::less_equal<>()))
    return op->emitOpError() << "cannot fit " << tile << " in " << buffer;
  return success();
}

LogicalResult WriteOp::verify() {
  return verifyFits(*this, getSource().getType(), getBuffer().getType());
}

LogicalResult ReadOp::verify() {
  BufferType buffer = getBuffer().getType();
  if (!getReshape())
    return verifyFits(*this, getType(), buffer);
  if (buffer.getSwizzle() || buffer.getTile().getNumElements() != getType().getNumElements())
    return emitOpError() << "cannot reshape " << buffer << " to " << getType();
  return success();
}

LogicalResult WgmmaOp::verify() {
  for (Value operand : {getLhs(), Value(getRhs())})
    if (auto buffer = dyn_cast<BufferType>(operand.getType()); buffer && !buffer.getSwizzle())
      return emitOpError() << "needs a swizzle, which " << buffer << " lacks";
  return success();
}

} // namespace tilec::sm
