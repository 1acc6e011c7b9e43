//===- CudaDriver.h - Loads and launches PTX on one GPU -------------------===//
#pragma once

#include "runtime/cuda/Library.h"
#include "runtime/driver/Driver.h"

namespace tilec::cuda {

class CudaDriver final : public driver::Driver {
public:
  static Expected<CudaDriver> open(const Library &cu, int ordinal);

  const driver::Properties &properties() const override { return gpu; }
  Expected<std::unique_ptr<driver::Function>> load(std::string_view ptx, const std::string &kernel,
                                                   std::uint32_t sharedBytes) override;
  Expected<driver::TensorMap> encode(const driver::TensorMapSpec &spec) override;

  /// The stream's own context, or the primary one for a default stream that has none on this GPU.
  Expected<CUcontext> contextFor(CUstream stream) const;

  const Library &cu;
  CUdevice device = 0;
  CUcontext primary = nullptr;

private:
  explicit CudaDriver(const Library &cu) : cu(cu) {}
  driver::Properties gpu{};
};

} // namespace tilec::cuda
