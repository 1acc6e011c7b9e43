//===- SourceKernel.h - A kernel that is compiled for the facts it sees ---===//
#pragma once

#include "jit/Source.h"

namespace tilec::jit {

/// What the kernels of one entry on one device have in common.
struct KernelSetting {
  std::shared_ptr<Source> source;
  std::string entry;
  Store store;
  sm::Target target;
  core::Device &device;
};

/// Kernels of one entry that have one digest share their code, on disk and once it is loaded,
/// whichever plan, definitions or hints they came from.
std::unique_ptr<core::KernelCode> makeKernelCode(std::shared_ptr<const KernelSetting> setting,
                                                 manifest::Signature signature,
                                                 std::shared_ptr<const PackedIr> ir);

} // namespace tilec::jit
