//===- Message.h - Wording errors -----------------------------------------===//
#pragma once

#include "support/Expected.h"

#include <string_view>
#include <type_traits>

namespace tilec::core {

/// Joins strings and integers.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  auto append = [&]<typename Part>(const Part &part) {
    if constexpr (std::is_integral_v<Part>)
      text += std::to_string(part);
    else
      text += part;
  };
  (append(parts), ...);
  return text;
}

template <typename... Parts>
Error wrongArgument(const Parts &...parts) {
  return {ErrorCode::Argument, concat(parts...)};
}

/// The names in backticks, with commas between them.
std::string listOf(const auto &names) {
  std::string text;
  for (const auto &name : names)
    text += concat(text.empty() ? "`" : ", `", name, "`");
  return text;
}

} // namespace tilec::core
