//===- Type.h - PTX's types, and rounding to its floating-point formats ---===//
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tilec::sim {

struct Type {
  enum Kind : std::uint8_t { Predicate, Bits, Unsigned, Signed, Float };
  Kind kind;
  int bits;                       ///< Of one element.
  int exponent = 0, fraction = 0; ///< The widths of a float's fields.
  int count = 1;                  ///< 2 for packed pairs.

  bool operator==(const Type &) const = default;
  bool isFloat() const { return kind == Float; }
  bool isSigned() const { return kind == Signed; }
  int bytes() const { return bits * count / 8; }
  Type element() const { return {kind, bits, exponent, fraction}; }

  /// Drops what lies above this type's bits, and extends the rest by its sign or by zeros.
  std::uint64_t extend(std::uint64_t value) const {
    int spare = 64 - bits * count;
    return isSigned() ? std::int64_t(value << spare) >> spare : value << spare >> spare;
  }
};

inline constexpr Type pred{Type::Predicate, 1}, u32{Type::Unsigned, 32}, s32{Type::Signed, 32},
    u64{Type::Unsigned, 64}, f16{Type::Float, 16, 5, 10}, bf16{Type::Float, 16, 8, 7},
    tf32{Type::Float, 32, 8, 10}, f32{Type::Float, 32, 8, 23}, f64{Type::Float, 64, 11, 52},
    e4m3{Type::Float, 8, 4, 3}, e5m2{Type::Float, 8, 5, 2};

/// From a name like `bf16x2`.
std::optional<Type> typeNamed(std::string_view name);

enum class Rounding { NearestEven, Zero, Down, Up, NearestAway };

/// `toDouble` for the types that are not the top bits of an `f32`.
double otherToDouble(std::uint64_t bits, Type type);

/// The exact value of the element in the low bits, which is a float or a narrow integer.
inline double toDouble(std::uint64_t bits, const Type &type) {
  if (type.exponent != 8)
    return otherToDouble(bits, type);
  return std::bit_cast<float>(std::uint32_t(bits << (32 - type.bits)) &
                              ~0U << (23 - type.fraction));
}

/// Rounds once. With `finite`, infinities and overflows become the largest finite value.
std::uint64_t toFloat(double value, Type type, Rounding rounding = Rounding::NearestEven,
                      bool finite = false);
std::uint64_t integerToFloat(bool negative, std::uint64_t magnitude, Type type, Rounding rounding);

/// Replaces a subnormal element by a zero of its sign.
inline std::uint64_t flushSubnormal(std::uint64_t bits, Type type) {
  std::uint64_t sign = 1ULL << (type.bits - 1);
  return (bits & (sign - 1)) >> (type.bits - 1 - type.exponent) ? bits : bits & sign;
}

} // namespace tilec::sim
