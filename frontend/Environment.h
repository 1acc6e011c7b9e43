//===- Environment.h - What checking any entry needs ----------------------===//
#pragma once

#include "frontend/syntax/Ast.h"

#include "mlir/IR/MLIRContext.h"

namespace tilec::frontend {

/// The built-ins that are written in Tile.
const File &prelude();
void loadDialects(mlir::MLIRContext &context);

} // namespace tilec::frontend
