//===- Compression.h - Text as fewer lines of ASCII: zlib, then base 64 ---===//
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tilec::manifest {

/// The first line is the length of `text`.
std::string compress(std::string_view text);
/// Nothing if `lines` are damaged, or stand for more than `limit` bytes.
std::optional<std::string> expand(std::string_view lines, std::size_t limit);

} // namespace tilec::manifest
