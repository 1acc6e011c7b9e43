//===- FindWindows.cpp - Turn `scalar + arange` subscripts into windows ---===//
//
// An index that steps by one along a single axis of the tile becomes its first
// value and an entry in `window`. Rectangles are what TMA and vectors can move.
//
//   load x[splat(i) + iota]  =>  load x[i] window [0]
//
// Skips: any other index, which stays a gather. One access may have both kinds.
//
//===----------------------------------------------------------------------===//
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/AffineIndex.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_FINDWINDOWS
#include "passes/Passes.h.inc"

namespace {

template <typename Op>
void findWindow(Op op, const AffineIndices &forms) {
  SmallVector<int> window = Access(op).window;
  for (auto [index, axis] : llvm::zip(op.getIndicesMutable(), window)) {
    const AffineIndex *form = forms.of(index.get());
    if (!form)
      continue;
    const auto *unit = llvm::find(form->slopes, 1);
    bool steps = unit != form->slopes.end();
    if (llvm::count(form->slopes, 0) + steps != std::ssize(form->slopes))
      continue;
    axis = steps ? unit - form->slopes.begin() : -1;
    index.set(form->base);
  }
  if (llvm::any_of(window, [](int axis) { return axis >= 0; }))
    op.setWindow(window);
}

struct FindWindows : impl::FindWindowsBase<FindWindows> {
  void runOnOperation() override {
    AffineIndices forms(getOperation());
    getOperation().walk([&](tile::LoadOp load) { findWindow(load, forms); });
    getOperation().walk([&](tile::StoreOp store) { findWindow(store, forms); });
    getOperation().walk([&](tile::AtomicOp atomic) { findWindow(atomic, forms); });
  }
};

} // namespace
} // namespace tilec
