//===- WorkspacePool.cpp - Memory for the length of one call --------------===//
#include "runtime/cuda/WorkspacePool.h"

#include "runtime/core/Message.h"

namespace tilec::cuda {

Expected<driver::Address> WorkspacePool::borrow(std::size_t bytes, CUstream stream) {
  return gpu.inContextOf(stream, [&]() -> Expected<driver::Address> {
    Expected<CUmemoryPool> from = open();
    TILE_TRY(from);
    if (!*from && gpu.isCapturing(stream))
      return core::wrongArgument("cuda:", gpu.device,
                                 " has no memory pools, so a graph cannot own a workspace; prepare "
                                 "a plan, and launch it with a workspace of your own");
    CUdeviceptr address = 0;
    if (CUresult failure = *from ? cu.cuMemAllocFromPoolAsync(&address, bytes, *from, stream)
                                 : cu.cuMemAlloc(&address, bytes))
      return cu
          .check(failure,
                 core::concat("allocate a workspace of ", bytes, " bytes on cuda:", gpu.device))
          .error();
    return driver::Address{address};
  });
}

void WorkspacePool::giveBack(driver::Address address, CUstream stream) {
  // Whatever fails here fails the stream's next wait too.
  static_cast<void>(gpu.inContextOf(stream, [&] {
    if (*pool) {
      cu.cuMemFreeAsync(address, stream);
    } else {
      cu.cuStreamSynchronize(stream);
      cu.cuMemFree(address);
    }
    return Status();
  }));
}

/// The GPU's default pool gives its memory up at every wait, and is not ours to change.
Expected<CUmemoryPool> WorkspacePool::open() {
  std::lock_guard lock(mutex);
  if (pool)
    return *pool;
  constexpr std::string_view action = "create the pool for workspaces";
  int hasPools = 0;
  TILE_TRY(cu.check(
      cu.cuDeviceGetAttribute(&hasPools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, gpu.device),
      action));
  CUmemoryPool created = nullptr;
  if (hasPools) {
    CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu.device}};
    TILE_TRY(cu.check(cu.cuMemPoolCreate(&created, &properties), action));
    cuuint64_t kept = UINT64_MAX;
    TILE_TRY(cu.check(cu.cuMemPoolSetAttribute(created, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept),
                      action));
  }
  return pool.emplace(created);
}

} // namespace tilec::cuda
