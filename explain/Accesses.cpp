//===- Accesses.cpp - Slow loads, stores and atomics ----------------------===//
#include "codegen/lower/Atomics.h"
#include "explain/SlowPaths.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Shapes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec::explain {
namespace {

/// With fewer elements for each thread, vectors would save next to nothing.
bool isLarge(Operation *op, const Access &access) {
  constexpr int64_t fewestEach = 4;
  int64_t threads = std::max(sm::numWarpsOf(op), sm::warpsPerGroup) * int64_t{sm::warpSize};
  return llvm::product_of(access.shape) >= fewestEach * threads;
}

} // namespace

bool variesAlong(Value tile, int axis, bool pastEdges) {
  SetVector<std::pair<Value, int>> work;
  work.insert({tile, axis});
  for (size_t next = 0; next < work.size(); ++next) {
    auto [value, along] = work[next];
    Operation *op = value.getDefiningOp();
    if (along < 0 || !isa<TensorType>(value.getType()) || splatConstantOf(value) ||
        tile::shapeOf(value.getType())[along] == 1 ||
        (pastEdges && isa_and_nonnull<tile::IotaOp, tile::BelowOp>(op)))
      continue;
    if (auto iota = dyn_cast_or_null<tile::IotaOp>(op);
        iota && static_cast<int>(iota.getAxis()) != along)
      continue;
    if (auto axes = op ? sourceAxesOf(op) : std::nullopt)
      work.insert({op->getOperand(0), (*axes)[along]});
    else if (op && (op->hasTrait<OpTrait::Elementwise>() || isa<tile::SplatOp, sm::ConvertOp>(op)))
      for (Value operand : op->getOperands())
        work.insert({operand, along});
    else
      return true;
  }
  return false;
}

Cause SlowPaths::whyNoVectors(const Access &access) const {
  manifest::TensorFacts facts = factsOf(access.view);
  int64_t width = sm::vectorBytes / sm::bytesOf(access.element);
  if (facts.unitAxis < 0)
    return {"it is taken backwards, or with a step"};
  Value index = access.indices[facts.unitAxis];
  if (isa<TensorType>(index.getType()))
    return {"its last subscript has a step or is gathered, and is not `start + arange(n)`"};
  if (access.contiguousAxis() < 0)
    return {"the tile does not run along the tensor's last axis, whose elements adjoin",
            "store the tensor with the tile's axis last"};
  if (!facts.aligned)
    return {"its rows do not start on multiples of 16 bytes",
            llvm::formatv("pad them to a multiple of {0} elements", width)};
  if (alignmentOf(index) < width)
    return {llvm::formatv("the start of its last subscript is not known to be a multiple of {0}",
                          width),
            llvm::formatv("write it as `n * {0}` if it is one", width), true};
  return {"the tile's rows are not a multiple of 16 bytes long",
          llvm::formatv("make them a multiple of {0} elements", width), true};
}

bool SlowPaths::isAligningCopy(Operation *op) const {
  if (!isDerived || !isa<tile::LoadOp>(op))
    return false;
  do {
    if (!op->hasOneUse())
      return false;
    op = *op->user_begin();
  } while (isa<sm::ConvertOp>(op) || sourceAxesOf(op));
  auto store = dyn_cast<tile::StoreOp>(op);
  return store && argumentBehind(store.getView()).name.empty();
}

void SlowPaths::checkVectors(Operation *op, Value mask) const {
  Access access(op);
  if (!isLarge(op, access))
    return;
  std::string what = nameOf(access.view) + (isa<tile::StoreOp>(op) ? " is written" : " is read") +
                     " one element at a time";
  if (isAligningCopy(op))
    what = nameOf(access.view) + " takes an extra pass, which copies it singly so that the next "
                                 "kernel can read whole vectors";
  int axis = access.contiguousAxis();
  if (access.vectorWidth() == 1)
    report(op->getLoc(), what, whyNoVectors(access));
  else if (llvm::any_of(access.indices, [&](Value each) { return variesAlong(each, axis, false); }))
    report(op->getLoc(), what, {"another subscript changes along with the last"});
  else if (mask && variesAlong(mask, axis, true))
    report(op->getLoc(), what + " where its mask changes within 16 bytes",
           {"that mask depends on data",
            isa<tile::LoadOp>(op) ? "read all of it, and choose with `where`" : "", true});
}

void SlowPaths::checkAtomic(tile::AtomicOp atomic) const {
  Access access(atomic);
  if (codegen::swapsInALoop(atomic)) {
    bool addsFloats = atomic.getKind() == arith::AtomicRMWKind::addf;
    if (addsFloats && keepsSubnormals(atomic))
      return report(atomic.getLoc(), "this atomic is a loop of compare-and-swap",
                    {"the GPU's instruction flushes subnormals, which `--precise` forbids"});
    return report(
        atomic.getLoc(), "this atomic is a loop of compare-and-swap",
        {llvm::formatv("the GPU has no instruction for it on `{0}`",
                       manifest::nameOf(argumentBehind(access.view).type)),
         addsFloats ? "add in `f32` or `f16`" : "it has one for integers of 32 and 64 bits"});
  }
  // Anywhere else there is no faster way to add a tile.
  bool hasWgmma =
      kernelOf(atomic).walk([](sm::WgmmaOp) { return WalkResult::interrupt(); }).wasInterrupted();
  if (!hasWgmma || atomic.getKind() != arith::AtomicRMWKind::addf || access.shape.size() != 2 ||
      !isLarge(atomic, access))
    return;
  auto why = [&]() -> Cause {
    if (!atomic->use_empty())
      return {"the old values are used"};
    if (atomic.getMask())
      return {"it has a mask", "a write outside a tensor is dropped without one", true};
    access.isAtomic = false;
    if (access.isWindow() && access.vectorWidth() * sm::bytesOf(access.element) < sm::vectorBytes)
      return whyNoVectors(access);
    return {"TMA adds only a product's whole result, to a rectangle of a tensor that is only added "
            "to, in a kernel whose atomics are all relaxed"};
  };
  report(atomic.getLoc(), nameOf(access.view) + " is added to one element at a time", why());
}

} // namespace tilec::explain
