//===- Journal.cpp - Lets a launch's writes to global memory be undone ----===//
#include "simulator/machine/Journal.h"

namespace tilec::sim {

void Journal::save(const std::byte *at, int bytes) {
  auto address = reinterpret_cast<std::uint64_t>(at);
  Page &page = pages[address / pageBytes];
  for (int i = 0; i < bytes; ++i)
    if (std::size_t place = address % pageBytes + i; !page.held[place]) {
      page.held[place] = true;
      page.values[place] = at[i];
    }
}

Journal Journal::restore() const {
  Journal changed;
  for (const auto &[number, page] : pages)
    for (std::size_t place = 0; place < pageBytes; ++place)
      if (auto *at = reinterpret_cast<std::byte *>(number * pageBytes + place);
          page.held[place] && *at != page.values[place]) {
        changed.save(at, 1);
        *at = page.values[place];
      }
  return changed;
}

} // namespace tilec::sim
