//===- Memory.cpp - Reads and writes the elements that subscripts name ----===//
#include "frontend/check/Memory.h"

#include "frontend/check/Bounds.h"
#include "frontend/check/Views.h"

namespace tilec::frontend {
namespace {

mlir::Value maskOf(Emitter &emitter, const Selection &access, const Value &mask) {
  if (mask.is<None>())
    return {};
  if (asNumeric(emitter, mask).type() != DType::Bool)
    emitter.fail(Mistake::Type, "a mask must be `bool`, not " + describe(mask));
  return emitter.broadcast(asTile(emitter, mask).ir, access.shape);
}

mlir::Value asStored(Emitter &emitter, const Selection &access, const Tile &tile) {
  return emitter.broadcast(cast(emitter, tile, storedType(tile.type)).ir, access.shape);
}

mlir::Value toStore(Emitter &emitter, const Selection &access, const Value &value) {
  DType type = access.tensor->type;
  return asStored(emitter, access, cast(emitter, checkStorable(emitter, value, type), type));
}

/// `load` for a tensor that is still a value.
Tile loadContents(Emitter &emitter, const Selection &access, const Value &mask,
                  const Value &other) {
  const Tile &contents = *access.tensor->contents;
  Tile read{contents.type, contents.shape().empty()
                               ? emitter.broadcast(contents.ir, access.shape)
                               : emitter.gather(contents.ir, access.indices, access.shape)};
  deferChecks(emitter, read.ir.getDefiningOp(), access.checks);
  mlir::Value taken = maskOf(emitter, access, mask);
  if (!other.is<None>())
    for (auto [index, size] : llvm::zip_equal(access.indices, access.tensor->shape)) {
      mlir::Value inside =
          emitter.compare(arith::CmpIPredicate::ult, index, asTile(emitter, size).ir);
      taken = taken ? emitter.map<arith::AndIOp>(taken, inside) : inside;
    }
  if (!taken)
    return read;
  Value fill = other.is<None>() ? Number::of(0) : checkStorable(emitter, other, read.type);
  return {read.type,
          emitter.select(taken, read.ir,
                         emitter.broadcast(promote(emitter, fill, read.type).ir, access.shape))};
}

void checkIsNotComputed(Emitter &emitter, const Tensor &tensor) {
  if (tensor.mode == manifest::Mode::In && !tensor.declared)
    emitter.fail(Mistake::Assignment,
                 "cannot write to " + quote(tensor.name) +
                     ", which is a computed value; make another with `where`, or store into a "
                     "temporary made with `empty` or `zeros`");
}

} // namespace

DType storedType(DType type) { return type == DType::Bool ? DType::U8 : type; }

Tile load(Emitter &emitter, const Selection &access, const Value &mask, const Value &other) {
  const Tensor &tensor = *access.tensor;
  if (tensor.mode == manifest::Mode::Out)
    emitter.fail(Mistake::Mode, "cannot read " + quote(tensor.name) +
                                    ", which is `out`; declare it `inout` to read it");
  if (tensor.contents)
    return loadContents(emitter, access, mask, other);
  mlir::Value enabled = maskOf(emitter, access, mask), fill;
  if (!other.is<None>())
    fill = asStored(emitter, access,
                    promote(emitter, checkStorable(emitter, other, tensor.type), tensor.type));
  DType stored = storedType(tensor.type);
  mlir::Value read =
      emitter.create<tile::LoadOp>(emitter.irType(emitter.irType(stored), access.shape),
                                   tensor.view, access.indices, enabled, fill, nullptr);
  deferChecks(emitter, read.getDefiningOp(), access.checks);
  return cast(emitter, Tile{stored, read}, tensor.type);
}

Value loaded(Emitter &emitter, const Value &value) {
  return value.is<Selection>() ? load(emitter, *value.as<Selection>()) : value;
}

void store(Emitter &emitter, const Selection &access, const Value &value, const Value &mask) {
  const Tensor &tensor = *access.tensor;
  checkIsNotComputed(emitter, tensor);
  if (tensor.mode == manifest::Mode::In)
    emitter.fail(Mistake::Mode, "cannot write to " + quote(tensor.name) +
                                    ", which is read-only; declare it `out` or `inout`");
  giveMemory(emitter, tensor);
  mlir::Value data = toStore(emitter, access, value);
  auto op = emitter.create<tile::StoreOp>(data, tensor.view, access.indices,
                                          maskOf(emitter, access, mask), nullptr);
  deferChecks(emitter, op, access.checks);
}

Tile exchange(Emitter &emitter, const Selection &access, arith::AtomicRMWKind kind,
              const Value &value, const Value &expected, const Value &mask, const Value &order) {
  const Tensor &tensor = *access.tensor;
  checkIsNotComputed(emitter, tensor);
  if (tensor.mode != manifest::Mode::InOut)
    emitter.fail(Mistake::Mode, "an atomic both reads and writes " + quote(tensor.name) +
                                    ", so declare it `inout`");
  if (bitsOf(tensor.type) < 16)
    emitter.fail(Mistake::Type,
                 "an atomic needs elements of at least 16 bits, as a GPU would touch "
                 "the neighbouring bytes too, and " +
                     quote(tensor.name) + " holds " + quote(tensor.type));
  std::string name = order.is<std::string>() ? *order.as<std::string>()
                     : !order.is<None>()     ? ""
                     : access.shape.empty()  ? "acq_rel"
                                             : "relaxed";
  if (!llvm::is_contained({"relaxed", "acquire", "release", "acq_rel"}, name))
    emitter.fail(Mistake::Call, R"(`order` is "relaxed", "acquire", "release" or "acq_rel")");
  giveMemory(emitter, tensor);
  mlir::Value data = toStore(emitter, access, value);
  mlir::Value guess = expected.is<None>() ? mlir::Value() : toStore(emitter, access, expected);
  auto op = emitter.create<tile::AtomicOp>(
      data.getType(), kind, data, tensor.view, access.indices, maskOf(emitter, access, mask), guess,
      name.starts_with("acq"), name == "release" || name == "acq_rel", nullptr);
  deferChecks(emitter, op, access.checks);
  return {tensor.type, op};
}

} // namespace tilec::frontend
