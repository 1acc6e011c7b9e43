//===- Fragments.cpp - How a warp's registers hold the operands of a matrix product -===//
#include "simulator/isa/Fragments.h"

#include <algorithm>

namespace tilec::sim {
namespace {

/// Calls `visit(register, shift, i)` for the `i`th element of each lane's fragment.
template <typename Visit>
void forEachElement(std::span<const Register> rows, Type type, Visit visit) {
  int i = 0;
  for (Register row : rows)
    for (int shift = 0; shift < 32; shift += type.bits)
      visit(row, shift, i++);
}

/// Where lane 0 has its `i`th sum. Lane `l` is `l / 4` rows down and `l % 4` pairs along.
int sumIndex(int n, int i) { return i / 2 % 2 * 8 * n + i / 4 * 8 + i % 2; }

/// Puts lane `l`'s element at `to[l / 4 * groupStep + l % 4 * laneStep]`.
void scatter(const Row &row, int shift, Type type, double *to, int groupStep, int laneStep) {
  for (int group = 0; group < 8; ++group)
    for (int lane = 0; lane < 4; ++lane)
      to[group * groupStep + lane * laneStep] = toDouble(row[4 * group + lane] >> shift, type);
}

} // namespace

void Product::readA(const Step &step, std::span<const Register> rows, Type type) {
  int run = elementsPerRegister(type);
  forEachElement(rows, type, [&](Register row, int shift, int i) {
    int index = i / run;
    scatter(step[row], shift, type, &a[index % 2 * 8 * k + index / 2 * 4 * run + i % run], k, run);
  });
}

void Product::readB(const Step &step, std::span<const Register> rows, Type type) {
  int run = elementsPerRegister(type);
  forEachElement(rows, type, [&](Register row, int shift, int i) {
    scatter(step[row], shift, type, &b[(i / run * 4 * run + i % run) * n], 1, run * n);
  });
}

void Product::readSum(const Step &step, std::span<const Register> rows, Type type) {
  forEachElement(rows, type, [&](Register row, int shift, int i) {
    scatter(step[row], shift, type, &sum[sumIndex(n, i)], n, 2);
  });
}

void Product::multiply(Step &step) {
  constexpr int width = 8; // Divides every `n`, and fits the host's vector registers.
  for (int column = 0; column < n; column += width)
    for (int row = 0; row < m; ++row) {
      std::array<double, width> part;
      std::copy_n(&sum[row * n + column], width, part.begin());
      for (int i = 0; i < k; ++i)
        for (int j = 0; j < width; ++j)
          part[j] += a[row * k + i] * b[i * n + column + j];
      std::copy_n(part.begin(), width, &sum[row * n + column]);
    }
  step.machine.counters.tensorCoreFlops += 2 * m * n * k;
}

void Product::writeSum(Step &step, std::span<const Register> rows, Type type, bool saturate) const {
  forEachElement(rows, type, [&](Register row, int shift, int i) {
    const double *first = &sum[sumIndex(n, i)];
    auto value = [&](unsigned lane) { return first[lane / 4 * n + lane % 4 * 2]; };
    if (type == f32)
      step.set(row, [&](int lane) { return std::bit_cast<std::uint32_t>(float(value(lane))); });
    else if (type.isFloat())
      step.set(row, [&](int lane) {
        return (shift ? step[row][lane] : 0) | toFloat(value(lane), type) << shift;
      });
    else
      step.set(row, [&](int lane) {
        return std::int64_t(saturate ? std::clamp(value(lane), -0x1p31, 0x1p31 - 1) : value(lane));
      });
  });
}

} // namespace tilec::sim
