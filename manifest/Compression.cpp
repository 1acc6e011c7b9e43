//===- Compression.cpp - Text as fewer lines of ASCII: zlib, then base 64 -===//
#include "manifest/Compression.h"

#include <array>
#include <charconv>
#include <new>
#include <vector>
#include <zlib.h>

namespace tilec::manifest {
namespace {

constexpr std::string_view digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr std::size_t bytesInLine = 750;

} // namespace

std::string compress(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::vector<Bytef> bytes(size + 2);
  if (::compress(bytes.data(), &size, reinterpret_cast<const Bytef *>(text.data()), text.size()) !=
      Z_OK)
    throw std::bad_alloc(); // There is room for the result, so nothing else can fail.
  std::string lines = std::to_string(text.size());
  for (std::size_t at = 0; at < size; at += 3) {
    if (at % bytesInLine == 0)
      lines += '\n';
    unsigned group = bytes[at] << 16 | bytes[at + 1] << 8 | bytes[at + 2];
    for (std::size_t digit = 0; digit < 4; ++digit)
      lines += at + digit > size ? '=' : digits[group >> (18 - 6 * digit) & 63];
  }
  return lines + '\n';
}

std::optional<std::string> expand(std::string_view lines, std::size_t limit) {
  uLongf size = 0;
  lines.remove_prefix(std::from_chars(lines.begin(), lines.end(), size).ptr - lines.begin());
  if (size > limit)
    return std::nullopt;
  std::array<int, 256> values;
  values.fill(-1);
  for (int value = 0; char digit : digits)
    values[digit] = value++;

  std::vector<Bytef> bytes;
  unsigned group = 0, bits = 0;
  for (unsigned char each : lines) {
    if (values[each] < 0) // A line's end, or padding. Anything else fails zlib's checksum.
      continue;
    group = (group << 6 | values[each]) & 0xffff;
    if (bits += 6; bits >= 8)
      bytes.push_back(Bytef(group >> (bits -= 8)));
  }
  std::string text(size, '\0');
  if (uncompress(reinterpret_cast<Bytef *>(text.data()), &size, bytes.data(), bytes.size()) !=
          Z_OK ||
      size != text.size())
    return std::nullopt;
  return text;
}

} // namespace tilec::manifest
