//===- ElementTypes.cpp - The language's element types, in IR -------------===//
#include "dialects/tile/ElementTypes.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;

namespace tilec::tile {

using enum manifest::ElementType;

Type scalarTypeOf(MLIRContext *context, manifest::ElementType type) {
  switch (type) {
  case Bool:
    return IntegerType::get(context, 1);
  case F8E4M3:
    return Float8E4M3FNType::get(context);
  case F8E5M2:
    return Float8E5M2Type::get(context);
  case F16:
    return Float16Type::get(context);
  case BF16:
    return BFloat16Type::get(context);
  case F32:
    return Float32Type::get(context);
  case F64:
    return Float64Type::get(context);
  default:
    return IntegerType::get(context, 8 * bytesOf(type));
  }
}

std::optional<manifest::ElementType> elementTypeOf(Type type) {
  for (manifest::ElementType each : {Bool, I8, I16, I32, I64, F8E4M3, F8E5M2, F16, BF16, F32, F64})
    if (scalarTypeOf(type.getContext(), each) == type)
      return each;
  return std::nullopt;
}

} // namespace tilec::tile
