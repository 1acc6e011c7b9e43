//===- StableSort.h - Sorts a short list, and keeps equals in order -------===//
//
// `std::stable_sort` in GCC 12's library uses a deprecated function, which clang refuses.
//
//===----------------------------------------------------------------------===//
#pragma once

#include <algorithm>

namespace tilec {

void stableSort(auto &&list, auto isLess) {
  for (auto next = list.begin(); next != list.end(); ++next)
    std::rotate(std::upper_bound(list.begin(), next, *next, isLess), next, next + 1);
}

} // namespace tilec
