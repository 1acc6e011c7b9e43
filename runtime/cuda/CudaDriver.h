//===- CudaDriver.h - Loads and launches PTX on one GPU -------------------===//
#pragma once

#include "runtime/cuda/Library.h"
#include "runtime/driver/Driver.h"

#include <atomic>

namespace tilec::cuda {

/// A reset leaves the primary context its handle, but gives it another of these.
using ContextId = unsigned long long;

class CudaDriver final : public driver::Driver {
public:
  static Expected<std::unique_ptr<CudaDriver>> open(const Library &cu, int ordinal);

  const driver::Properties &properties() const override { return gpu; }
  Expected<std::unique_ptr<driver::Function>> load(std::string_view ptx, const std::string &kernel,
                                                   std::uint32_t sharedBytes) override;
  Expected<driver::TensorMap> encode(const driver::TensorMapSpec &spec) override;
  Expected<driver::TensorMap> rebase(const driver::TensorMap &map,
                                     const driver::TensorMapSpec &spec) override;

  /// Starts the primary context again if it has been reset.
  Expected<ContextId> activate() const;
  /// Whether a reset has destroyed all that was made under `id`.
  bool hasEnded(ContextId id) const;

  /// The stream's own context, or the primary one for a default stream that has none on this GPU.
  Expected<CUcontext> contextFor(CUstream stream) const;
  bool isCapturing(CUstream stream) const;

  /// Calls `body` in the primary context, or in the stream's, where it spoils no other's capture.
  auto inPrimary(auto body) const -> decltype(body()) {
    TILE_TRY(activate());
    ContextScope scope(cu, primary);
    BesideCapture beside(cu);
    return body();
  }
  auto inContextOf(CUstream stream, auto body) const -> decltype(body()) {
    Expected<CUcontext> context = contextFor(stream);
    TILE_TRY(context);
    if (*context == primary)
      return inPrimary(body);
    ContextScope scope(cu, *context);
    BesideCapture beside(cu);
    return body();
  }

  /// Calls `launch` in the stream's context. Waiting for the primary one then waits for its work.
  Status enqueue(CUstream stream, auto launch) const {
    Expected<CUcontext> context = contextFor(stream);
    TILE_TRY(context);
    ContextScope scope(cu, *context);
    TILE_TRY(launch());
    return *context == primary ? Status() : joinPrimary(stream);
  }

  const Library &cu;
  CUdevice device = 0;
  CUcontext primary = nullptr;
  std::atomic<std::size_t> allocations = 0; ///< While there are none, no copy will have to wait.

private:
  explicit CudaDriver(const Library &cu) : cu(cu) {}
  Status joinPrimary(CUstream stream) const;

  driver::Properties gpu{};
};

} // namespace tilec::cuda
