//===- Batches.cpp - Which launches of a func may run together ------------===//
#include "runtime/core/Batches.h"

#include <algorithm>

namespace tilec::core {

int Batches::add(const manifest::Launch &launch, const manifest::Signature &kernel) {
  std::set<int> touches, writes;
  for (std::size_t i = 0; i < launch.operands.size(); ++i)
    if (const auto *view = std::get_if<manifest::View>(&launch.operands[i])) {
      touches.insert(view->tensor);
      if (kernel.arguments[i].mode != manifest::Mode::In)
        writes.insert(view->tensor);
    }
  auto conflicts = [&](int tensor) {
    return (writes.contains(tensor) ? touched : written).contains(tensor);
  };
  if (count == 0 || !areApart || std::ranges::any_of(touches, conflicts)) {
    ++count;
    touched.clear();
    written.clear();
  }
  touched.merge(touches);
  written.merge(writes);
  return count;
}

} // namespace tilec::core
