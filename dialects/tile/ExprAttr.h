//===- ExprAttr.h - The launcher's arithmetic, as an attribute ------------===//
#pragma once

#include "manifest/Expr.h"

#include "mlir/IR/BuiltinAttributes.h"

#define GET_ATTRDEF_CLASSES
#include "dialects/tile/TileAttrs.h.inc"

namespace tilec::tile {

ExprAttr attributeOf(mlir::MLIRContext *context, const manifest::Expr &expr);
manifest::Expr exprOf(ExprAttr attribute);

} // namespace tilec::tile
