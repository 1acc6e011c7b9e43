//===- WorkspacePool.h - Memory for the length of one call ----------------===//
#pragma once

#include "runtime/cuda/CudaDriver.h"

#include <mutex>

namespace tilec::cuda {

/// Neither method waits, unless the GPU has no memory pools, as some virtual ones do not. Any
/// thread may call either.
class WorkspacePool {
public:
  explicit WorkspacePool(const CudaDriver &gpu) : gpu(gpu), cu(gpu.cu) {}

  Expected<driver::Address> borrow(std::size_t bytes, CUstream stream);
  void giveBack(driver::Address address, CUstream stream);

private:
  /// Null if the GPU has no pools.
  Expected<CUmemoryPool> open();

  const CudaDriver &gpu;
  const Library &cu;
  std::mutex mutex;
  std::optional<CUmemoryPool> pool; ///< It belongs to no context, and so outlasts a reset.
};

} // namespace tilec::cuda
