//===- Slabs.cpp - How a tile divides into what one warp sends ------------===//
#include "passes/analysis/Slabs.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

namespace tilec {

std::optional<Slabs> Slabs::of(const sm::Layout &layout, llvm::ArrayRef<int64_t> shape) {
  int last = int(shape.size()) - 1, rows = layout.lanes.back().axis;
  const sm::Digits lanes{{last, 2}, {last, 4}, {rows, 1}, {rows, 2}, {rows, 4}};
  if (rows == last || rows < 0 || layout.lanes != lanes ||
      !llvm::is_contained(layout.registers, sm::Digit{last, 1}) ||
      !llvm::is_contained(layout.registers, sm::Digit{rows, 8}) ||
      llvm::any_of(
          layout.warps, [](const sm::Digit &digit) { return digit.copies(); }) ||
      llvm::any_of(llvm::seq(last + 1), [&](int a) { return layout.covered(a) != shape[a]; }))
    return std::nullopt;
  int64_t width = shape.back();
  for (const sm::Digit &digit : layout.warps)
    width = digit.axis == last ? std::min(width, digit.stride) : width;
  return Slabs{rows, width};
}

} // namespace tilec
