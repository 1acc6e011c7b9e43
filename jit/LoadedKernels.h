//===- LoadedKernels.h - The code of one text that is on a device ---------===//
#pragma once

#include "runtime/core/Device.h"

#include <mutex>

namespace tilec::jit {

/// It keeps no code alive, and so none outlives its device. Any thread may call `slotFor`.
class LoadedKernels {
public:
  struct Slot {
    std::mutex mutex; ///< Held while it is filled, so that nothing is compiled twice.
    std::weak_ptr<core::Executable> executable;
    std::vector<std::string> warnings;
  };

  Slot &slotFor(const core::Device &device, const std::string &key) {
    std::lock_guard lock(mutex);
    return slots[{&device, key}];
  }

private:
  std::mutex mutex;
  std::map<std::pair<const core::Device *, std::string>, Slot> slots;
};

} // namespace tilec::jit
