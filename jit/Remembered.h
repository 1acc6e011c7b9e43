//===- Remembered.h - A step of compiling, through the disk cache ---------===//
#pragma once

#include "jit/Bytes.h"
#include "jit/Store.h"
#include "support/Workers.h"

namespace tilec::jit {

/// What `store` holds for `key`, or else what `make` gives, which is then kept. If this thread is
/// interrupted, `make` outlives the call, so it must own all that it uses.
template <typename Result>
Expected<Result> remembered(const Store &store, const std::string &key, auto make) {
  if (std::optional<std::string> bytes = store.find(key))
    return decode<Result>(std::move(*bytes));
  return abandonable([store, key, make = std::move(make)] {
    Expected<Result> result = make();
    if (result)
      store.keep(key, encode(*result));
    return result;
  });
}

} // namespace tilec::jit
