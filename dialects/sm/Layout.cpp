//===- Layout.cpp - The layout algebra ------------------------------------===//
#include "dialects/sm/Layout.h"

#include "target/Target.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace tilec::sm {

void appendDigits(Digits &digits, int axis, int64_t stride, int64_t count) {
  while (count > 1) {
    int radix = count % 2 == 0 ? 2 : count;
    digits.push_back({axis, axis < 0 ? 0 : stride, radix});
    stride *= radix;
    count /= radix;
  }
}

int64_t countOf(ArrayRef<Digit> digits) {
  int64_t count = 1;
  for (const Digit &digit : digits)
    count *= digit.radix;
  return count;
}

Coordinates coordinatesOf(ArrayRef<Digit> digits, int64_t index, size_t rank) {
  Coordinates coordinates(rank, 0);
  for (const Digit &digit : digits) {
    if (!digit.copies())
      coordinates[digit.axis] += index % digit.radix * digit.stride;
    index /= digit.radix;
  }
  return coordinates;
}

Layout Layout::blocked(ArrayRef<int64_t> shape, int inner, int64_t vector, int numWarps) {
  Layout layout;
  Coordinates stride(shape.size(), 1);
  auto left = [&](int axis) { return divideCeilSigned(shape[axis], stride[axis]); };
  // Spends up to `budget` (a power of two) of `digits` on `axis`, and returns the rest.
  auto spend = [&](Digits &digits, int axis, int64_t budget) {
    int64_t count = std::min<int64_t>(budget, PowerOf2Ceil(left(axis)));
    appendDigits(digits, axis, stride[axis], count);
    stride[axis] *= count;
    return budget / count;
  };
  SmallVector<int> order{inner};
  for (int axis : reverse(seq<int>(shape.size())))
    if (axis != inner)
      order.push_back(axis);

  spend(layout.registers, inner, vector);
  int64_t lanes = warpSize;
  for (int axis : order)
    lanes = spend(layout.lanes, axis, lanes);
  appendDigits(layout.lanes, -1, 0, lanes);

  // Warps take the outer axes first, so that a reduction along a row stays within a warp.
  int64_t warps = numWarps & -numWarps, odd = numWarps / warps;
  for (int axis : reverse(order))
    warps = spend(layout.warps, axis, warps);
  appendDigits(layout.warps, -1, 0, warps);

  // An odd digit has to be the top one of its axis, so the registers go beneath it.
  int longest = *max_element(order, [&](int a, int b) { return left(a) < left(b); });
  bool split = odd > 1 && left(longest) >= odd;
  if (split)
    spend(layout.registers, longest, PowerOf2Ceil(divideCeilSigned(left(longest), odd)));
  appendDigits(layout.warps, split ? longest : -1, stride[longest], odd);
  for (int axis : order)
    if (!split || axis != longest)
      appendDigits(layout.registers, axis, stride[axis], left(axis));
  return layout;
}

int64_t Layout::covered(int axis) const {
  int64_t extent = 1;
  for (const Digit &digit : concat<const Digit>(registers, lanes, warps))
    if (digit.axis == axis)
      extent *= digit.radix;
  return extent;
}

static int64_t extendRun(ArrayRef<Digit> digits, int axis, int64_t run) {
  while (is_contained(digits, Digit{axis, run}))
    run *= 2;
  return run;
}

int64_t Layout::runAlong(int axis) const { return extendRun(registers, axis, 1); }

int64_t Layout::warpRunAlong(int axis, int64_t vector) const {
  return extendRun(lanes, axis, std::min(vector, runAlong(axis)));
}

std::optional<Layout> Layout::reshaped(ArrayRef<int64_t> from, ArrayRef<int64_t> to) const {
  // Last axes that stay as they are may have any extent.
  while (from.size() > 1 && to.size() > 1 && from.back() == to.back()) {
    from = from.drop_back();
    to = to.drop_back();
  }
  for (ArrayRef<int64_t> shape : {from, to})
    if (shape.empty() || !all_of(shape.drop_front(), isPowerOf2_64))
      return std::nullopt;
  for (auto [axis, extent] : enumerate(from))
    if (covered(axis) != extent)
      return std::nullopt;
  Layout result = *this;
  for (Digit &digit : concat<Digit>(result.registers, result.lanes, result.warps)) {
    if (digit.copies())
      continue;
    if (digit.axis >= std::ssize(from)) {
      digit.axis += std::ssize(to) - std::ssize(from);
      continue;
    }
    digit.stride *= product_of(from.drop_front(digit.axis + 1));
    for (digit.axis = to.size() - 1; digit.axis > 0 && digit.stride >= to[digit.axis]; --digit.axis)
      digit.stride /= to[digit.axis];
  }
  return result;
}

bool Layout::shufflesTo(const Layout &other) const {
  return warps == other.warps && equal(lanes, other.lanes, [&](const Digit &from, const Digit &to) {
           return from == to || (!from.copies() && is_contained(registers, to));
         });
}

std::optional<SmallVector<int>> Layout::tradesTo(const Layout &other) const {
  Layout now = *this;
  SmallVector<int> order;
  for (size_t bit = 0; bit < lanes.size();) {
    Digit *held = find(now.registers, other.lanes[bit]);
    if (held == now.registers.end() || now.lanes[bit].copies()) {
      ++bit;
      continue;
    }
    std::swap(*held, now.lanes[bit]);
    order.push_back(std::exchange(bit, 0));
  }
  return warps == other.warps && now.lanes == other.lanes ? std::optional(order) : std::nullopt;
}

std::optional<Layout> Layout::withWarpRun(int axis, int64_t vector, int64_t run) const {
  Layout result = *this;
  for (int64_t stride = std::min(vector, runAlong(axis)); stride < run; stride *= 2) {
    Digit wanted{axis, stride};
    if (is_contained(result.lanes, wanted))
      continue;
    Digit *held = find(result.registers, wanted);
    Digit *spare = find_if(result.lanes, [&](const Digit &digit) {
      return !digit.copies() && (digit.axis != axis || digit.stride >= run);
    });
    if (held == result.registers.end() || spare == result.lanes.end())
      return std::nullopt;
    std::swap(*held, *spare);
  }
  return result;
}

int64_t Layout::registerAt(ArrayRef<int64_t> coordinates) const {
  Coordinates rest(coordinates);
  int64_t index = 0, weight = 1;
  for (const Digit &digit : registers) {
    int64_t value = coordinates[digit.axis] / digit.stride % digit.radix;
    rest[digit.axis] -= value * digit.stride;
    index += value * weight;
    weight *= digit.radix;
  }
  return all_of(rest, [](int64_t c) { return c == 0; }) ? index : -1;
}

Layout Layout::mapAxes(function_ref<int(int)> rename) const {
  auto map = [&](ArrayRef<Digit> digits) {
    return map_to_vector<8>(digits, [&](const Digit &digit) {
      int axis = digit.copies() ? -1 : rename(digit.axis);
      return Digit{axis, axis < 0 ? 0 : digit.stride, digit.radix};
    });
  };
  Layout result{map(registers), map(lanes), map(warps)};
  erase_if(result.registers, [](const Digit &digit) { return digit.copies(); });
  return result;
}

Layout Layout::withoutAxis(int axis) const {
  return mapAxes([&](int other) { return other == axis ? -1 : other - (other > axis); });
}

} // namespace tilec::sm
