//===- Slices.cpp - Which elements belong to one round of a loop ----------===//
#include "gradient/Slices.h"

#include "gradient/Temporary.h"

using namespace mlir;

namespace tilec::gradient {
namespace {

/// An index that is a scalar, which may be null, plus any coordinate along one axis.
struct Window {
  Value start;
  int axis = -1;
};

std::optional<Window> windowOf(Value index) {
  if (!isa<TensorType>(index.getType()))
    return Window{index};
  Operation *op = index.getDefiningOp();
  if (auto iota = dyn_cast<tile::IotaOp>(op))
    return Window{{}, int(iota.getAxis())};
  if (!isa<tile::SplatOp, tile::BroadcastOp, tile::ReshapeOp, arith::AddIOp>(op))
    return std::nullopt;
  std::optional<Window> window = windowOf(op->getOperand(0));
  if (window && isa<arith::AddIOp>(op)) {
    std::optional<Window> other = windowOf(op->getOperand(1));
    if (!other || window->axis >= 0 || other->start)
      return std::nullopt;
    return Window{window->start, other->axis};
  }
  if (!window || window->axis < 0)
    return window;
  ArrayRef<int64_t> from = tile::shapeOf(op->getOperand(0).getType());
  ArrayRef<int64_t> to = tile::shapeOf(index.getType());
  int64_t extent = from[window->axis];
  auto isLine = [](ArrayRef<int64_t> shape) {
    return llvm::count(shape, 1) + 1 == std::ssize(shape);
  };
  if (extent == 1)
    return Window{window->start};
  if (isa<tile::BroadcastOp>(op))
    return window;
  if (!isLine(from) || !isLine(to) || !llvm::is_contained(to, extent))
    return std::nullopt;
  return Window{window->start, int(llvm::find(to, extent) - to.begin())};
}

/// Whether two scalars are computed alike, from tensors that `loop` does not write.
bool areEqual(Value a, Value b, tile::ParallelOp loop, int &fuel) {
  Operation *first = a ? a.getDefiningOp() : nullptr, *second = b ? b.getDefiningOp() : nullptr;
  if (a == b || !first || !second || --fuel < 0)
    return a == b;
  auto isSteady = [&](tile::LoadOp read) {
    return read->getParentOp() == loop && second->getParentOp() == loop &&
           llvm::none_of(*loop.getBody(), [&](Operation &op) {
             return isa<tile::StoreOp, tile::AtomicOp>(op) &&
                    placeOf(op.getOperand(1)).tensor == placeOf(read.getView()).tensor;
           });
  };
  auto read = dyn_cast<tile::LoadOp>(first);
  return (read ? isSteady(read) : isMemoryEffectFree(first)) && first->getNumResults() == 1 &&
         first->getNumRegions() == 0 &&
         OperationEquivalence::isEquivalentTo(
             first, second, [&](Value x, Value y) { return success(areEqual(x, y, loop, fuel)); },
             nullptr, OperationEquivalence::IgnoreLocations);
}

bool areEqual(Value a, Value b, tile::ParallelOp loop) {
  int fuel = 200;
  return areEqual(a, b, loop, fuel);
}

} // namespace

Slices::Slices(tile::ParallelOp loop) : loop(loop) {
  for (tile::RaggedOp ragged : loop.getOps<tile::RaggedOp>()) {
    auto extent = int64_t(ragged.getExtent());
    auto length = ragged.getLength().getDefiningOp<arith::SubIOp>();
    auto setsApart = [&](tile::StoreOp write) {
      ArrayRef<int64_t> shape = tile::shapeOf(write.getValue().getType());
      int slices = 0;
      for (Value index : write.getIndices()) {
        std::optional<Window> window = windowOf(index);
        if (window && window->axis >= 0 && shape[window->axis] == extent &&
            areEqual(window->start, length.getRhs(), loop))
          ++slices;
        else if (!window || window->start)
          return false;
      }
      return slices > 0 && !write.getMask() &&
             llvm::all_of(loop.getOps<tile::RaggedOp>(), [&](tile::RaggedOp other) {
               return other == ragged || !llvm::is_contained(shape, int64_t(other.getExtent()));
             });
    };
    bool isApart =
        length && ragged.getShared() && llvm::any_of(loop.getOps<tile::StoreOp>(), setsApart);
    starts[extent] = isApart ? length.getRhs() : Value();
  }
}

bool Slices::areOwn(ValueRange indices, ArrayRef<int64_t> shape) const {
  Shape unnamed(shape);
  bool isOwn = false;
  for (Value index : indices)
    if (std::optional<Window> window = windowOf(index); window && window->axis < 0) {
      isOwn |= window->start == loop->getRegion(0).getArgument(0);
    } else if (window) {
      Value start = startOf(shape[window->axis]);
      isOwn |= start && areEqual(window->start, start, loop);
      unnamed[window->axis] = 1;
    }
  return isOwn && llvm::count(unnamed, 1) == std::ssize(unnamed);
}

} // namespace tilec::gradient
