//===- Views.h - Where a func's tensors are in memory ---------------------===//
#pragma once

#include "frontend/check/Extents.h"

namespace tilec::frontend {

Shape shapeOf(Emitter &emitter, const Tensor &tensor);
/// All of the tensor that has this number and shape.
manifest::View wholeView(Emitter &emitter, int number, llvm::ArrayRef<int64_t> shape);
/// `tensor[...]`.
Selection wholeOf(Emitter &emitter, const Tensor &tensor);

/// The `tile.view` of `place`, which holds elements of `type`.
mlir::Value emitView(Emitter &emitter, const manifest::View &place, DType type);
/// Moves the tensor's `contents`, if it has them, to a new temporary.
void giveMemory(Emitter &emitter, const Tensor &tensor);

/// Where the elements of `access` are. It must have a `part`, of a tensor that is in memory.
manifest::View placeOf(Emitter &emitter, const Selection &access);

} // namespace tilec::frontend
