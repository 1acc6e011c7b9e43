//===- Element.cpp - One element in memory --------------------------------===//
#include "manifest/Element.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace tilec::manifest {
namespace {

/// A float narrower than `f32`. Codes are without the sign bit, and count up with the magnitude.
struct NarrowFloat {
  int signBit, mantissaBits, bias;
  unsigned largest; ///< The code of the largest finite value.
  bool hasInfinity, saturates;

  double decode(std::uint64_t bits) const {
    unsigned code = bits & ((1u << signBit) - 1);
    int exponent = code >> mantissaBits, mantissa = code & ((1 << mantissaBits) - 1);
    double magnitude = code <= largest ? std::ldexp(mantissa | (exponent ? 1 << mantissaBits : 0),
                                                    std::max(exponent, 1) - bias - mantissaBits)
                       : hasInfinity && code == largest + 1 ? INFINITY
                                                            : NAN;
    return bits >> signBit ? -magnitude : magnitude;
  }

  std::uint64_t encode(double value) const {
    if (std::isnan(value))
      return (1u << signBit) - 1;
    double magnitude = std::min(std::abs(value), 0x1p200);
    int exponent = std::max(magnitude == 0 ? -bias : std::ilogb(magnitude), 1 - bias);
    // A mantissa that rounds up to the next power of two carries into the exponent by itself.
    auto steps = unsigned(std::nearbyint(std::ldexp(magnitude, mantissaBits - exponent)));
    unsigned code = (unsigned(exponent + bias - 1) << mantissaBits) + steps;
    return std::min(code, largest + !saturates) | unsigned(std::signbit(value)) << signBit;
  }
};

NarrowFloat narrowFloat(ElementType type) {
  switch (type) {
  case ElementType::F8E4M3:
    return {7, 3, 7, 0x7e, false, true};
  case ElementType::F8E5M2:
    return {7, 2, 15, 0x7b, true, true};
  case ElementType::F16:
    return {15, 10, 15, 0x7bff, true, false};
  default:
    return {15, 7, 127, 0x7f7f, true, false};
  }
}

std::uint64_t saturate(ElementType type, double value) {
  int bits = 8 * bytesOf(type) - isSigned(type);
  std::uint64_t largest = ~std::uint64_t{0} >> (64 - bits);
  double limit = std::ldexp(1, bits);
  if (std::isnan(value) || (isUnsigned(type) && value < 0))
    return 0;
  if (std::abs(value) >= limit)
    return value > 0 ? largest : ~largest;
  return value < 0 ? std::uint64_t(std::int64_t(value)) : std::uint64_t(value);
}

std::uint64_t toBits(ElementType type, Scalar value) {
  const auto *integer = std::get_if<std::int64_t>(&value);
  double real = toDouble(value);
  if (type == ElementType::Bool)
    return real != 0;
  if (type == ElementType::F64)
    return std::bit_cast<std::uint64_t>(real);
  if (type == ElementType::F32)
    return std::bit_cast<std::uint32_t>(integer ? float(*integer) : float(real));
  if (isFloat(type))
    return narrowFloat(type).encode(real);
  return integer ? std::uint64_t(*integer) : saturate(type, real);
}

} // namespace

Scalar readElement(ElementType type, const void *address) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, address, bytesOf(type));
  if (type == ElementType::Bool)
    return std::int64_t{bits != 0};
  if (type == ElementType::F64)
    return std::bit_cast<double>(bits);
  if (type == ElementType::F32)
    return double(std::bit_cast<float>(std::uint32_t(bits)));
  if (isFloat(type))
    return narrowFloat(type).decode(bits);
  int unused = isSigned(type) ? 64 - 8 * bytesOf(type) : 0;
  return std::int64_t(bits << unused) >> unused;
}

void writeElement(ElementType type, Scalar value, void *address) {
  std::uint64_t bits = toBits(type, value);
  std::memcpy(address, &bits, bytesOf(type));
}

Scalar cast(ElementType type, Scalar value) {
  std::uint64_t bits = toBits(type, value);
  return readElement(type, &bits);
}

double toDouble(Scalar value) {
  return std::visit([](auto number) { return double(number); }, value);
}

bool fits(ElementType type, std::int64_t value) {
  return (value >= 0 || isSigned(type)) && cast(type, value) == Scalar(value);
}

} // namespace tilec::manifest
