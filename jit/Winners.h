//===- Winners.h - What tuning has found ----------------------------------===//
#pragma once

#include "jit/Store.h"
#include "runtime/core/Module.h"

#include <atomic>

namespace tilec::jit {

/// The winners of one module, in memory and on disk. Unlike code, they outlast a release, so a key
/// is text that no release may spell differently. Any thread may call any method.
class Winners {
public:
  std::optional<core::Candidate> find(const std::string &key);
  void keep(const std::string &key, const core::Candidate &winner);

  std::atomic<std::uint64_t> changes = 0; ///< How often `keep` has been called.

private:
  const Store store{"tuned"};
  std::mutex mutex;
  std::map<std::string, std::optional<core::Candidate>> known;
};

} // namespace tilec::jit
