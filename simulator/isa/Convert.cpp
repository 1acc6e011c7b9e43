//===- Convert.cpp - Conversions between types ----------------------------===//
#include "simulator/isa/Decoder.h"
#include "simulator/machine/Machine.h"

#include <algorithm>
#include <cmath>

namespace tilec::sim {
namespace {

double toIntegral(double value, Rounding rounding) {
  switch (rounding) {
  case Rounding::Zero:
    return std::trunc(value);
  case Rounding::Down:
    return std::floor(value);
  case Rounding::Up:
    return std::ceil(value);
  default:
    return std::nearbyint(value);
  }
}

std::uint64_t clampTo(Type type, __int128_t value) {
  __int128_t range = __int128_t(1) << (type.bits - type.isSigned());
  return std::uint64_t(std::clamp<__int128_t>(value, type.isSigned() ? -range : 0, range - 1));
}

struct Conversion {
  Type to, from; ///< Of one element.
  Rounding rounding;
  bool integral, flush, saturate, relu, finite;

  std::uint64_t fromInteger(std::uint64_t bits) const {
    std::uint64_t value = from.extend(bits);
    bool negative = from.isSigned() && std::int64_t(value) < 0;
    if (to.isFloat())
      return saturate ? toFloat(!negative && value, to)
                      : integerToFloat(negative, negative ? -value : value, to, rounding);
    if (saturate)
      return clampTo(to, negative ? __int128_t(std::int64_t(value)) : __int128_t(value));
    return to.extend(value);
  }

  std::uint64_t fromFloat(std::uint64_t bits) const {
    double value = toDouble(flush && from == f32 ? flushSubnormal(bits, from) : bits, from);
    if (integral)
      value = toIntegral(value, rounding);
    if (!to.isFloat()) {
      if (std::isnan(value))
        return to.bits == 64 || from == f64 ? to.extend(1ULL << (to.bits - 1)) : 0;
      return clampTo(to, __int128_t(std::clamp(value, -0x1p65, 0x1p65)));
    }
    if (from == bf16 && to == f32 && std::isnan(value) && !saturate)
      return from.extend(bits) << 16; // The GPU only shifts, so this NaN keeps its payload.
    if (saturate)
      value = value > 0 ? std::min(value, 1.0) : 0;
    if (relu && value <= 0)
      value = 0;
    std::uint64_t result = toFloat(value, to, rounding, finite);
    return flush && to == f32 ? flushSubnormal(result, to) : result;
  }

  std::uint64_t operator()(std::uint64_t bits) const {
    return from.isFloat() ? fromFloat(bits) : fromInteger(bits);
  }
};

Action convert(Decoder &decoder) {
  Type to = decoder.type(), from = decoder.type();
  int integral = decoder.takeAny({"rni", "rzi", "rmi", "rpi"});
  Rounding rounding =
      integral >= 0 ? Rounding(integral) : decoder.rounding().value_or(Rounding::NearestEven);
  Conversion conversion{to.element(),         from.element(),           rounding,
                        integral >= 0,        decoder.take("ftz"),      decoder.take("sat"),
                        decoder.take("relu"), decoder.take("satfinite")};
  if (from.count > to.count || (to.count == 2 && !(to.isFloat() && from.isFloat())))
    decoder.unknown();
  Register result = decoder.destination(), high = decoder.source(from);
  if (to.count == 1)
    return [=](Step &step) {
      step.set(result, [&](int lane) { return conversion(step[high][lane]); });
    };
  Register low = from.count == 2 ? high : decoder.source(from);
  int shift = from.count == 2 ? from.bits : 0;
  return [=](Step &step) {
    step.set(result, [&](int lane) {
      return conversion(step[high][lane] >> shift) << to.bits | conversion(step[low][lane]);
    });
  };
}

} // namespace

void addConversions(Table &table) { table["cvt"] = convert; }

} // namespace tilec::sim
