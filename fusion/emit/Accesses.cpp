//===- Accesses.cpp - Loads, stores and atomics ---------------------------===//
#include "fusion/emit/KernelEmitter.h"

#include "fusion/terms/NormalForm.h"

using namespace mlir;

namespace tilec::fusion {

/// They are in the tensor's order, which is what copies and vectors need; but a side of a product
/// stays together, so that a load is the matrix that it takes.
Terms KernelEmitter::tileAxesOf(Term access) const {
  Terms axes;
  for (Term index : llvm::concat<const Term>(access->indices(), ArrayRef(access))) {
    // The start of a tile is the same all along it.
    std::vector<Term> within = termsIn(index, [](Term term) { return term->kind != Kind::First; });
    for (Term axis : llvm::concat<const Term>(digitsOf(pool, index, schedule), order))
      if (index->varies(axis) && llvm::is_contained(within, axis))
        axes = b.with(axes, axis);
  }
  return access->kind == Kind::Read ? b.bySides(axes) : axes;
}

Tile KernelEmitter::buildAccess(Term access, Scope &scope, Term other) {
  bool isRead = access->kind == Kind::Read;
  SmallVector<Tile> data;
  if (!isRead)
    data = emitAll(ArrayRef(access->operands).slice(1, 3), scope);
  Terms axes = tileAxesOf(access);
  // The axes of each index that is a window. One axis of a tile moves along only one of those.
  SmallVector<Terms> windows;
  for (Term index : access->indices()) {
    Terms digits = digitsOf(pool, index, schedule);
    digits.append(index->kind == Kind::Axis && schedule.tile(index) > 1, index);
    bool isTaken = llvm::any_of(windows, [&](const Terms &earlier) {
      return llvm::any_of(digits, [&](Term axis) { return llvm::is_contained(earlier, axis); });
    });
    windows.push_back(isTaken || std::ranges::search(axes, digits).empty() ? Terms() : digits);
  }
  SmallVector<int64_t> shape;
  SmallVector<int> places(windows.size(), -1);
  for (size_t next = 0; next < axes.size();) {
    const Terms *found = llvm::find_if(
        windows, [&](const Terms &digits) { return llvm::is_contained(digits, axes[next]); });
    ArrayRef<Term> digits = found == windows.end() ? ArrayRef(axes[next]) : ArrayRef(*found);
    if (found != windows.end())
      places[found - windows.begin()] = shape.size();
    shape.push_back(schedule.elements(digits));
    next += digits.size();
  }
  auto shaped = [&](const Tile &tile) { return b.reshape(b.spread(tile, axes), shape); };
  SmallVector<Value> indices;
  for (auto [index, digits] : llvm::zip(access->indices(), windows)) {
    Term start = index;
    for (Term axis : digits) {
      Term first = pool.intern({Kind::First, axis->type, {axis}});
      Affine form = affineOf(pool, start, [&](Term each) { return each == axis; });
      start = pool.add(form.start, pool.multiply(first, form.steps[0].second));
    }
    Tile tile = emit(start, scope);
    indices.push_back(tile.axes.empty() ? tile.value : shaped(tile));
  }
  bool hasWindow = llvm::any_of(places, [](int axis) { return axis >= 0; });
  auto window = hasWindow ? b.getDenseI32ArrayAttr(places) : nullptr;
  using enum manifest::Mode;
  Value view = interface.view(access->number, isRead ? In : access->isAtomic() ? InOut : Out);
  Type type = tile::typeOf(shape, access->type);
  auto unshaped = [&](Value value) {
    return Tile{b.reshape(value, tile::shapeOf(b.typeOf(axes, access->type))), axes};
  };
  if (isRead) {
    Value fill = other ? shaped(b.constant(other)) : Value();
    return unshaped(tile::LoadOp::create(b, type, view, indices, {}, fill, window));
  }

  Value mask = access->mask()->integer() == 1 || llvm::is_contained(passed, access->mask())
                   ? Value()
                   : shaped(data[0]);
  Value value = shaped(data[1]);
  auto atomic = cast_if_present<tile::AtomicOp>(access->op);
  if (access->accumulates()) {
    tile::AtomicOp::create(b, type, arith::AtomicRMWKind::addf, value, view, indices, mask, Value(),
                           /*acquire=*/false, /*release=*/false, window);
    return {};
  }
  if (!atomic) {
    tile::StoreOp::create(b, value, view, indices, mask, window);
    return {};
  }
  Value expected = atomic.getExpected() ? shaped(data[2]) : Value();
  return unshaped(tile::AtomicOp::create(b, type, atomic.getKind(), value, view, indices, mask,
                                         expected, atomic.getAcquire(), atomic.getRelease(),
                                         window));
}

} // namespace tilec::fusion
