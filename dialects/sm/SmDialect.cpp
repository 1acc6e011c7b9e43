//===- SmDialect.cpp - Registers the sm dialect ---------------------------===//
#include "dialects/sm/SmDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/sm/SmDialect.cpp.inc"
#include "dialects/sm/SmEnums.cpp.inc"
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

static Attribute kernelAttribute(Operation *op, StringRef name) {
  return (isa<func::FuncOp>(op) ? op : op->getParentOfType<func::FuncOp>())->getAttr(name);
}

int numWarpsOf(Operation *op) {
  auto warps = dyn_cast_or_null<IntegerAttr>(kernelAttribute(op, warpsName));
  return warps ? warps.getInt() : warpsPerGroup;
}

int clusterOf(Operation *op) {
  auto blocks = dyn_cast_or_null<IntegerAttr>(kernelAttribute(op, clusterName));
  return blocks ? blocks.getInt() : 1;
}

const Target &targetOf(Operation *op) {
  auto name = dyn_cast_or_null<StringAttr>(kernelAttribute(op, archName));
  const Target *target = name ? findTarget(name.getValue()) : nullptr;
  return target ? *target : targets[0];
}

} // namespace tilec::sm
