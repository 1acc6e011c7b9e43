//===- Environment.cpp - What checking any entry needs --------------------===//
#include "frontend/Environment.h"

#include "dialects/tile/TileDialect.h"
#include "frontend/syntax/LazyFile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

extern const unsigned char tilePrelude[];
extern const unsigned long tilePreludeSize;

namespace tilec::frontend {

const File &prelude() {
  static const LazyFile file({reinterpret_cast<const char *>(tilePrelude), tilePreludeSize},
                             "prelude.tile");
  return file;
}

void loadDialects(mlir::MLIRContext &context) {
  context.loadDialect<tile::TileDialect, mlir::func::FuncDialect, mlir::math::MathDialect,
                      mlir::scf::SCFDialect>();
}

} // namespace tilec::frontend
