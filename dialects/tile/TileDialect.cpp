//===- TileDialect.cpp - Registers the tile dialect -----------------------===//
#include "dialects/tile/TileDialect.h"

#include "dialects/tile/ExprAttr.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/tile/TileDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/tile/TileAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/tile/TileTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/tile/TileOps.cpp.inc"

using namespace mlir;

namespace tilec::tile {

Type typeOf(ArrayRef<int64_t> shape, Type element) {
  if (shape.empty())
    return element;
  if (llvm::none_of(shape, isNamed))
    return RankedTensorType::get(shape, element);
  SmallVector<int64_t> dynamic(shape);
  std::ranges::replace_if(dynamic, isNamed, ShapedType::kDynamic);
  // MLIR does not parse a bare `array<...>` as an encoding.
  Builder builder(element.getContext());
  return RankedTensorType::get(dynamic, element,
                               builder.getArrayAttr(builder.getDenseI64ArrayAttr(shape)));
}

bool hasKnownExtents(Type type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  return tile && llvm::equal(tile.getShape(), shapeOf(type), [](int64_t plain, int64_t extent) {
           return ShapedType::isDynamic(plain) ? isNamed(extent) && extent != plain
                                               : extent == plain;
         });
}

void TileDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/tile/TileAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/tile/TileTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/tile/TileOps.cpp.inc"
      >();
}

} // namespace tilec::tile
