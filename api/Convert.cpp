//===- Convert.cpp - Casts many floats on the host ------------------------===//
#include "api/Convert.h"

#include "manifest/Element.h"

#include <cstring>

namespace tilec::api {
namespace {

using manifest::ElementType;

template <typename From, typename To>
void convertBits(const char *from, char *to, std::size_t count, To (*convert)(From)) {
  for (std::size_t i = 0; i < count; ++i) {
    From given = 0;
    std::memcpy(&given, from + i * sizeof(From), sizeof(From));
    To made = convert(given);
    std::memcpy(to + i * sizeof(To), &made, sizeof(To));
  }
}

std::uint32_t widen(std::uint16_t bits) { return std::uint32_t{bits} << 16; }

std::uint16_t narrow(std::uint32_t bits) {
  bool isNan = (bits & 0x7fffffff) > 0x7f800000;
  return isNan ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

} // namespace

void convertFloats(ElementType fromType, const void *from, ElementType toType, void *to,
                   std::size_t count) {
  const auto *source = static_cast<const char *>(from);
  auto *target = static_cast<char *>(to);
  // Most weights are one of these two, and a `bf16` is just the upper half of an `f32`.
  if (fromType == ElementType::BF16 && toType == ElementType::F32)
    return convertBits(source, target, count, widen);
  if (fromType == ElementType::F32 && toType == ElementType::BF16)
    return convertBits(source, target, count, narrow);
  for (; count > 0; --count, source += bytesOf(fromType), target += bytesOf(toType))
    writeElement(toType, readElement(fromType, source), target);
}

} // namespace tilec::api
