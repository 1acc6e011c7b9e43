//===- Journal.h - Lets a launch's writes to global memory be undone ------===//
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

namespace tilec::sim {

class Journal {
public:
  /// Keeps the present value of each of these bytes that it does not hold yet. They are aligned.
  void save(const std::byte *at, int bytes);
  /// Writes back all that it holds. Gives the bytes that this changed, as they were before.
  Journal restore() const;

  bool operator==(const Journal &) const = default;

private:
  static constexpr std::size_t pageBytes = 1024;

  struct Page {
    std::bitset<pageBytes> held;
    std::array<std::byte, pageBytes> values{};

    bool operator==(const Page &) const = default;
  };
  std::unordered_map<std::uint64_t, Page> pages;
};

} // namespace tilec::sim
