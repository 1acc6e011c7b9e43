//===- Type.cpp - PTX's types, and rounding to its floating-point formats -===//
#include "simulator/ptx/Type.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace tilec::sim {
namespace {

int bias(Type type) { return (1 << (type.exponent - 1)) - 1; }
/// The unused low bits of a `tf32`.
int padding(Type type) { return type.bits - 1 - type.exponent - type.fraction; }
/// The first magnitude that is not finite. `e4m3` has no infinity, and only one NaN.
std::uint64_t firstSpecial(Type type) {
  return type == e4m3 ? 0x7f : ((1ULL << type.exponent) - 1) << type.fraction;
}

std::uint64_t withSign(bool negative, std::uint64_t magnitude, Type type) {
  return std::uint64_t(negative) << (type.bits - 1) | magnitude << padding(type);
}

/// Rounds `digits * 2^scale`.
std::uint64_t roundTo(Type type, bool negative, std::uint64_t digits, int scale, Rounding rounding,
                      bool finite) {
  if (digits == 0)
    return withSign(negative, 0, type);
  int exponent = std::max(scale + 63 - std::countl_zero(digits), 1 - bias(type));
  int dropped = std::min(exponent - type.fraction - scale, 100);
  bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
  bool nearest = rounding == Rounding::NearestEven || rounding == Rounding::NearestAway;
  std::uint64_t kept = digits << std::max(-dropped, 0);
  if (dropped > 0) {
    __uint128_t half = __uint128_t(1) << (dropped - 1), rest = digits & (2 * half - 1);
    kept = __uint128_t(digits) >> dropped;
    bool tieGoesUp = rounding == Rounding::NearestAway || kept % 2;
    kept += nearest ? rest > half || (rest == half && tieGoesUp) : outward && rest;
  }
  // The leading digit of `kept` adds one to the exponent field, and a carry adds another.
  std::uint64_t magnitude = (std::uint64_t(exponent + bias(type) - 1) << type.fraction) + kept;
  if (magnitude >= firstSpecial(type))
    magnitude = firstSpecial(type) - (finite || !(nearest || outward));
  return withSign(negative, magnitude, type);
}

} // namespace

std::optional<Type> typeNamed(std::string_view name) {
  static constexpr std::pair<std::string_view, Type> types[] = {{"pred", pred},
                                                                {"b8", {Type::Bits, 8}},
                                                                {"b16", {Type::Bits, 16}},
                                                                {"b32", {Type::Bits, 32}},
                                                                {"b64", {Type::Bits, 64}},
                                                                {"u8", {Type::Unsigned, 8}},
                                                                {"u16", {Type::Unsigned, 16}},
                                                                {"u32", u32},
                                                                {"u64", u64},
                                                                {"s8", {Type::Signed, 8}},
                                                                {"s16", {Type::Signed, 16}},
                                                                {"s32", s32},
                                                                {"s64", {Type::Signed, 64}},
                                                                {"f16", f16},
                                                                {"bf16", bf16},
                                                                {"tf32", tf32},
                                                                {"f32", f32},
                                                                {"f64", f64},
                                                                {"e4m3", e4m3},
                                                                {"e5m2", e5m2}};
  bool pair = name.ends_with("x2");
  name.remove_suffix(pair ? 2 : 0);
  for (auto [known, type] : types)
    if (name == known && (!pair || type.bits == 16 || (type.bits == 8 && type.isFloat()))) {
      type.count += pair;
      return type;
    }
  return std::nullopt;
}

double otherToDouble(std::uint64_t bits, Type type) {
  type.count = 1;
  if (!type.isFloat())
    return double(std::int64_t(type.extend(bits)));
  if (type.bits == 64)
    return std::bit_cast<double>(bits);
  std::uint64_t magnitude = bits & ((1U << (type.bits - 1)) - 1);
  // Read as a float, subnormals included, the fields are wrong only by the difference in bias.
  double value = std::bit_cast<float>(std::uint32_t(magnitude << (23 - type.fraction))) *
                 std::bit_cast<double>(std::uint64_t(1023 + 127 - bias(type)) << 52);
  if (magnitude >= firstSpecial(type))
    value = std::bit_cast<float>(std::uint32_t(magnitude << (23 - type.fraction) | 0x7f800000));
  return bits >> (type.bits - 1) & 1 ? -value : value;
}

std::uint64_t toFloat(double value, Type type, Rounding rounding, bool finite) {
  type.count = 1;
  auto bits = std::bit_cast<std::uint64_t>(value);
  if (type == f64)
    return bits;
  if (std::isnan(value))
    return withSign(false, (1ULL << (type.exponent + type.fraction)) - 1, type);
  if (std::isinf(value))
    return withSign(value < 0, firstSpecial(type) - finite, type);
  int field = int(bits >> 52 & 0x7ff);
  std::uint64_t digits = (bits & ((1ULL << 52) - 1)) | std::uint64_t(field != 0) << 52;
  return roundTo(type, bits >> 63, digits, std::max(field, 1) - 1075, rounding, finite);
}

std::uint64_t integerToFloat(bool negative, std::uint64_t magnitude, Type type, Rounding rounding) {
  return roundTo(type, negative, magnitude, 0, rounding, false);
}

} // namespace tilec::sim
