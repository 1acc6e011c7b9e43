//===- Fault.h - How the simulator gives up on a kernel -------------------===//
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace tilec::sim {

/// Thrown wherever something is wrong, and turned into an `Error` in Simulator.cpp.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The kernel's own `assert` does not hold.
struct FailedAssertion : Fault {
  using Fault::Fault;
};

/// Joins strings and integers.
template <typename... Parts>
std::string text(const Parts &...parts) {
  std::string joined;
  auto append = [&]<typename Part>(const Part &part) {
    if constexpr (std::is_integral_v<Part>)
      joined += std::to_string(part);
    else
      joined += part;
  };
  (append(parts), ...);
  return joined;
}

inline std::string hex(std::uint64_t value) {
  std::string digits;
  do
    digits.insert(digits.begin(), "0123456789abcdef"[value % 16]);
  while (value /= 16);
  return "0x" + digits;
}

[[noreturn]] inline void malformed(int line, std::string_view what) {
  throw Fault(text("PTX line ", line, ": error: ", what));
}

} // namespace tilec::sim
