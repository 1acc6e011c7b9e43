//===- Fragments.cpp - How a warp's registers hold the operands of a matrix product -===//
#include "runtime/sim/isa/Fragments.h"

#include <algorithm>

namespace tilec::sim {
namespace {

/// Calls `visit(lane, register, slot)` for every element of a fragment.
template <typename Visit>
void forEachElement(size_t registers, Type type, Visit visit) {
  for (int index = 0; index < int(registers); ++index)
    for (int slot = 0; slot < elementsPerRegister(type); ++slot)
      for (int lane = 0; lane < 32; ++lane)
        visit(lane, index, slot);
}

int sumIndex(int n, Type type, int lane, int index, int slot) {
  int i = index * elementsPerRegister(type) + slot;
  return (lane / 4 + i / 2 % 2 * 8) * n + i / 4 * 8 + lane % 4 * 2 + i % 2;
}

} // namespace

void Product::readA(const Step &step, std::span<const Register> rows, Type type) {
  forEachElement(rows.size(), type, [&](int lane, int index, int slot) {
    int column = (index / 2 * 4 + lane % 4) * elementsPerRegister(type) + slot;
    a[(lane / 4 + index % 2 * 8) * k + column] =
        toDouble(step[rows[index]][lane] >> slot * type.bits, type);
  });
}

void Product::readB(const Step &step, std::span<const Register> rows, Type type) {
  forEachElement(rows.size(), type, [&](int lane, int index, int slot) {
    int row = (index * 4 + lane % 4) * elementsPerRegister(type) + slot;
    b[row * n + lane / 4] = toDouble(step[rows[index]][lane] >> slot * type.bits, type);
  });
}

void Product::readSum(const Step &step, std::span<const Register> rows, Type type, Mask lanes) {
  forEachElement(rows.size(), type, [&](int lane, int index, int slot) {
    if (lanes & bit(lane))
      sum[sumIndex(n, type, lane, index, slot)] =
          toDouble(step[rows[index]][lane] >> slot * type.bits, type);
  });
}

void Product::multiply(Step &step, int sign) {
  constexpr int width = 8; // Divides every `n`, and fits the host's vector registers.
  for (int row = 0; row < m; ++row)
    for (int column = 0; column < n; column += width) {
      std::array<double, width> part;
      std::copy_n(&sum[row * n + column], width, part.begin());
      for (int i = 0; i < k; ++i)
        for (int j = 0; j < width; ++j)
          part[j] += sign * a[row * k + i] * b[i * n + column + j];
      std::copy_n(part.begin(), width, &sum[row * n + column]);
    }
  step.machine.counters.tensorCoreFlops += 2 * m * n * k;
}

void Product::writeSum(Step &step, std::span<const Register> rows, Type type, bool saturate) const {
  forEachElement(rows.size(), type, [&](int lane, int index, int slot) {
    double value = sum[sumIndex(n, type, lane, index, slot)];
    std::uint64_t &bits = step.at(rows[index], lane);
    if (type == f32)
      bits = std::bit_cast<std::uint32_t>(float(value));
    else if (type.isFloat())
      bits = (slot ? bits : 0) | toFloat(value, type) << slot * type.bits;
    else
      bits = std::int64_t(saturate ? std::clamp(value, -0x1p31, 0x1p31 - 1) : value);
  });
}

} // namespace tilec::sim
