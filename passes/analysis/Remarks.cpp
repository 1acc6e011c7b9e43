//===- Remarks.cpp - Telling the user why something is slow ---------------===//
#include "passes/analysis/Remarks.h"

#include "passes/analysis/Facts.h"

using namespace mlir;

namespace tilec {

void remark(Operation *op, const Twine &what, const Cause &cause) {
  remark(kernelOf(op), op->getLoc(), what, cause);
}

void remark(func::FuncOp kernel, Location location, const Twine &what, const Cause &cause) {
  bool hasRemedy =
      !cause.remedy.empty() && !(cause.remedyIsForKernels && kernel->hasAttr(derivedName));
  emitRemark(location, what + ", because " + cause.reason + (hasRemedy ? "; " + cause.remedy : ""));
}

std::string nameOf(Value view) {
  unsigned index = argumentOf(view);
  auto name = kernelOf(view.getDefiningOp()).getArgAttrOfType<StringAttr>(index, sourceNameName);
  if (!name)
    return "argument " + std::to_string(index);
  return name.empty() ? "a temporary" : "`" + name.str() + "`";
}

} // namespace tilec
