//===- Fragments.cpp - The layouts that `mma.sync` works in ---------------===//
#include "dialects/sm/Fragments.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace llvm;

namespace tilec::sm {

Layout mmaAccumulator(ArrayRef<int64_t> shape, int numWarps, bool wholeRows) {
  int m = shape.size() - 2, n = m + 1;
  Layout layout{{{n, 1}, {m, 8}, {n, 8}}, {{n, 2}, {n, 4}, {m, 1}, {m, 2}, {m, 4}}, {}};
  Coordinates stride(shape.size(), 1);
  stride[m] = stride[n] = fragmentExtent;
  auto left = [&](int axis) { return divideCeilSigned(shape[axis], stride[axis]); };
  auto spend = [&](Digits &digits, int axis, int64_t count) {
    appendDigits(digits, axis, stride[axis], count);
    stride[axis] *= count;
  };

  int64_t warps = numWarps & -numWarps, odd = numWarps / warps;
  int64_t oddRows = left(m) % odd == 0 ? odd : 1;
  for (int axis = 0; axis < m; ++axis) {
    int64_t count = std::gcd(warps, shape[axis]);
    spend(layout.warps, axis, count);
    warps /= count;
  }
  int64_t columnWarps = 1;
  auto columns = [&] { return divideCeilSigned(left(n), columnWarps); };
  for (; warps > 1; warps /= 2) {
    int64_t rows = divideCeilSigned(left(m), oddRows);
    if (rows > 1 && (wholeRows || rows >= columns()))
      spend(layout.warps, m, 2);
    else if (columns() > 1)
      columnWarps *= 2;
    else
      layout.warps.emplace_back();
  }

  // A warp's blocks adjoin in pairs where they can, so that it can store a row in longer runs.
  spend(layout.registers, n, std::gcd(columns(), 2));
  spend(layout.warps, n, columnWarps);
  spend(layout.registers, n, left(n));
  // An odd digit has to be the top one of its axis.
  spend(layout.registers, m, oddRows > 1 ? PowerOf2Ceil(divideCeilSigned(left(m), odd)) : left(m));
  appendDigits(layout.warps, oddRows > 1 ? m : -1, stride[m], odd);
  for (int axis = 0; axis < m; ++axis)
    spend(layout.registers, axis, left(axis));
  return layout;
}

Layout lhsLayout(const Layout &accumulator, ArrayRef<int64_t> shape, int64_t elementBytes) {
  int k = shape.size() - 1;
  Layout layout = accumulator.mapAxes([&](int axis) { return axis == k ? -1 : axis; });
  int64_t word = 4 / elementBytes;
  Digits registers;
  appendDigits(registers, k, 1, word);
  registers.push_back(layout.registers.front());
  appendDigits(registers, k, 4 * word, alignTo(shape[k], 8 * word) / (4 * word));
  append_range(registers, drop_begin(layout.registers));
  layout.lanes[0] = {k, word};
  layout.lanes[1] = {k, 2 * word};
  return {registers, layout.lanes, layout.warps};
}

} // namespace tilec::sm
