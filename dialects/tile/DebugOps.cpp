//===- DebugOps.cpp - Verifies a print's format ---------------------------===//
#include "dialects/tile/TileDialect.h"

using namespace mlir;

namespace tilec::tile {

LogicalResult PrintOp::verify() {
  if (getValues().size() > maxPrintedValues)
    return emitOpError("takes at most ") << maxPrintedValues << " values";
  if (getFormat().contains('\0'))
    return emitOpError("cannot print a null character");
  SmallVector<Type> wanted;
  for (StringRef rest = getFormat(); rest.contains('%');) {
    rest = rest.split('%').second;
    unsigned digits = 0;
    if (rest.consume_front("%"))
      continue;
    if (rest.consume_front("lld") || rest.consume_front("llu"))
      wanted.push_back(IntegerType::get(getContext(), 64));
    else if (rest.consume_front(".") && !rest.consumeInteger(10, digits) && digits <= 17 &&
             rest.consume_front("g"))
      wanted.push_back(Float64Type::get(getContext()));
    else
      return emitOpError("has a directive other than %%, %lld, %llu and %.Ng");
  }
  if (!llvm::equal(wanted, getValues().getTypes()))
    return emitOpError("needs one value of the right type for each directive");
  return success();
}

} // namespace tilec::tile
