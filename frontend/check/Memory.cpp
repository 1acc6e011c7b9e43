//===- Memory.cpp - Reads and writes the elements that subscripts name ----===//
#include "frontend/check/Memory.h"

namespace tilec::frontend {
namespace {

mlir::Value maskOf(Emitter &emitter, const Access &access, const Value &mask) {
  if (mask.is<None>())
    return {};
  if (asNumeric(emitter, mask).type() != DType::Bool)
    emitter.fail(Mistake::Type, "a mask must be `bool`, not " + describe(mask));
  return emitter.broadcast(asTile(emitter, mask).ir, access.shape);
}

mlir::Value asStored(Emitter &emitter, const Access &access, const Tile &tile) {
  return emitter.broadcast(cast(emitter, tile, storedType(tile.type)).ir, access.shape);
}

} // namespace

DType storedType(DType type) { return type == DType::Bool ? DType::U8 : type; }

Tile load(Emitter &emitter, const Access &access, const Value &mask, const Value &other) {
  const Tensor &tensor = *access.tensor;
  if (tensor.mode == manifest::Mode::Out)
    emitter.fail(Mistake::Mode, "cannot read " + quote(tensor.name) +
                                    ", which is `out`; declare it `inout` to read it");
  mlir::Value enabled = maskOf(emitter, access, mask), fill;
  if (!other.is<None>())
    fill = asStored(emitter, access,
                    promote(emitter, checkStorable(emitter, other, tensor.type), tensor.type));
  DType stored = storedType(tensor.type);
  mlir::Value read =
      emitter.create<tile::LoadOp>(emitter.irType(emitter.irType(stored), access.shape),
                                   tensor.view, access.indices, enabled, fill, nullptr);
  return cast(emitter, Tile{stored, read}, tensor.type);
}

void store(Emitter &emitter, const Access &access, const Value &value, const Value &mask) {
  const Tensor &tensor = *access.tensor;
  if (tensor.mode == manifest::Mode::In)
    emitter.fail(Mistake::Mode, "cannot write to " + quote(tensor.name) +
                                    ", which is read-only; declare it `out` or `inout`");
  mlir::Value data = asStored(
      emitter, access, cast(emitter, checkStorable(emitter, value, tensor.type), tensor.type));
  emitter.create<tile::StoreOp>(data, tensor.view, access.indices, maskOf(emitter, access, mask),
                                nullptr);
}

} // namespace tilec::frontend
