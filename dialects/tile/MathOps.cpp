//===- MathOps.cpp - Verifies products and reductions ---------------------===//
#include "dialects/tile/TileDialect.h"

using namespace mlir;

namespace tilec::tile {

LogicalResult DotOp::verify() {
  ArrayRef<int64_t> lhs = shapeOf(getLhs().getType()), rhs = shapeOf(getRhs().getType());
  ArrayRef<int64_t> acc = shapeOf(getType());
  size_t rank = acc.size();
  if (rank < 2 || lhs.size() != rank || rhs.size() != rank)
    return emitOpError("needs tiles of one rank, at least 2");
  if (lhs.drop_back(2) != acc.drop_back(2) || rhs.drop_back(2) != acc.drop_back(2))
    return emitOpError("needs the same batch axes in every tile");
  if (lhs[rank - 2] != acc[rank - 2] || lhs[rank - 1] != rhs[rank - 2] ||
      rhs[rank - 1] != acc[rank - 1])
    return emitOpError("needs tiles of MxK, KxN and MxN");
  Type narrow = getElementTypeOrSelf(getLhs()), wide = getElementTypeOrSelf(getAcc());
  if (std::optional<StringRef> format = getFormat()) {
    bool fits = format == "tf32"   ? narrow.isF32()
                : format == "fast" ? narrow.isFloat(8)
                                   : (format == "e4m3" || format == "e5m2") && narrow.isInteger(8);
    return fits && wide.isF32() ? success()
                                : emitOpError("cannot read ") << narrow << " as " << *format;
  }
  if (isa<FloatType>(narrow) != isa<FloatType>(wide) ||
      (narrow != wide && narrow.getIntOrFloatBitWidth() >= wide.getIntOrFloatBitWidth()))
    return emitOpError("cannot widen ") << narrow << " to " << wide;
  return success();
}

LogicalResult ReduceOp::verify() {
  SmallVector<int64_t> shape(shapeOf(getSource().getType()));
  if (getAxis() >= shape.size())
    return emitOpError("axis is not one of the source's");
  shape.erase(shape.begin() + getAxis());
  if (ArrayRef(shape) != shapeOf(getType()) || shape.empty() == isa<TensorType>(getType()))
    return emitOpError("result must have the source's shape without that axis");

  using enum arith::AtomicRMWKind;
  Type element = getElementTypeOrSelf(getType());
  bool fits = isa<FloatType>(element)
                  ? llvm::is_contained({addf, mulf, maximumf, minimumf}, getKind())
                  : llvm::is_contained({addi, muli, maxs, mins, maxu, minu, andi, ori}, getKind());
  if (!fits)
    return emitOpError("cannot combine ") << element << " with " << stringifyEnum(getKind());
  return success();
}

} // namespace tilec::tile
