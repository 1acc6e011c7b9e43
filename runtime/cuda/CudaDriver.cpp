//===- CudaDriver.cpp - One GPU, and its contexts -------------------------===//
#include "runtime/cuda/CudaDriver.h"

#include "runtime/core/Message.h"

#include <bit>

namespace tilec::cuda {

using core::concat;

Expected<std::unique_ptr<CudaDriver>> CudaDriver::open(const Library &cu, int ordinal) {
  std::unique_ptr<CudaDriver> driver(new CudaDriver(cu));
  std::string action = concat("open GPU ", ordinal);
  TILE_TRY(cu.check(cu.cuDeviceGet(&driver->device, ordinal), action));
  std::array<char, 256> name{};
  TILE_TRY(cu.check(cu.cuDeviceGetName(name.data(), name.size() - 1, driver->device), action));
  driver::Properties &gpu = driver->gpu;
  int major = 0, minor = 0;
  for (auto [value, attribute] :
       {std::pair(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        std::pair(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        std::pair(&gpu.multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        std::pair(&gpu.blocksPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
        std::pair(&gpu.sharedBytesPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)})
    TILE_TRY(cu.check(cu.cuDeviceGetAttribute(value, attribute, driver->device), action));
  gpu.name = name.data();
  gpu.computeCapability = 10 * major + minor;
  TILE_TRY(cu.check(cu.cuDevicePrimaryCtxRetain(&driver->primary, driver->device), action));
  return driver;
}

Expected<driver::TensorMap> CudaDriver::encode(const driver::TensorMapSpec &spec) {
  constexpr std::size_t maxRank = 5;
  if (spec.extents.size() > maxRank)
    return Error{ErrorCode::Device, "a tensor map has at most 5 axes"};
  // The driver refuses a null array of strides, even for one axis.
  std::array<cuuint64_t, maxRank> strides{};
  std::copy(spec.strideBytes.begin(), spec.strideBytes.end(), strides.begin());
  constexpr std::array<cuuint32_t, maxRank> steps{1, 1, 1, 1, 1};
  using enum driver::TensorMapSpec::Number;
  CUtensorMapDataType type = spec.number == F16       ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16
                             : spec.number == BF16    ? CU_TENSOR_MAP_DATA_TYPE_BFLOAT16
                             : spec.number == F32     ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32
                             : spec.elementBytes == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                             : spec.elementBytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                             : spec.elementBytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                                      : CU_TENSOR_MAP_DATA_TYPE_UINT64;
  CUtensorMapSwizzle swizzle = spec.swizzleBytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                               : spec.swizzleBytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                               : spec.swizzleBytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                                         : CU_TENSOR_MAP_SWIZZLE_NONE;
  ContextScope scope(cu, primary);
  CUtensorMap map;
  TILE_TRY(cu.check(cu.cuTensorMapEncodeTiled(
                        &map, type, spec.extents.size(), reinterpret_cast<void *>(spec.base),
                        spec.extents.data(), strides.data(), spec.box.data(), steps.data(),
                        CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                    "make a tensor map"));
  return std::bit_cast<driver::TensorMap>(map);
}

Expected<driver::TensorMap> CudaDriver::rebase(const driver::TensorMap &map,
                                               const driver::TensorMapSpec &spec) {
  ContextScope scope(cu, primary);
  auto moved = std::bit_cast<CUtensorMap>(map);
  TILE_TRY(cu.check(cu.cuTensorMapReplaceAddress(&moved, reinterpret_cast<void *>(spec.base)),
                    "make a tensor map"));
  return std::bit_cast<driver::TensorMap>(moved);
}

Expected<CUcontext> CudaDriver::contextFor(CUstream stream) const {
  // Every launch asks, and this answer is both the usual one and the cheapest.
  if (CUcontext context = nullptr;
      findContext(cu, stream, context) == CUDA_SUCCESS && context == primary)
    return primary;
  Expected<StreamOwner> owner = ownerOf(cu, stream);
  TILE_TRY(owner);
  if (owner->context && owner->device == device)
    return owner->context;
  if (owner->isDefaultStream)
    return primary;
  return core::wrongArgument("the stream belongs to cuda:", owner->device,
                             ", not to cuda:", device);
}

Expected<ContextId> CudaDriver::activate() const {
  ContextId id = 0;
  CUresult result = cu.cuCtxGetId(primary, &id);
  if (CUcontext same = nullptr; result == CUDA_ERROR_CONTEXT_IS_DESTROYED) {
    BesideCapture beside(cu);
    TILE_TRY(cu.check(cu.cuDevicePrimaryCtxRetain(&same, device), "start the GPU after its reset"));
    result = cu.cuCtxGetId(primary, &id);
  }
  TILE_TRY(cu.check(result, "use the GPU"));
  return id;
}

bool CudaDriver::hasEnded(ContextId id) const {
  ContextId now = id;
  return cu.cuCtxGetId(primary, &now) == CUDA_ERROR_CONTEXT_IS_DESTROYED || now != id;
}

bool CudaDriver::isCapturing(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return cu.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/// Its owner may destroy the stream or its context at any time, so neither can be waited for later.
Status CudaDriver::joinPrimary(CUstream stream) const {
  if (allocations == 0 || isCapturing(stream))
    return {};
  constexpr std::string_view action = "order another context's work before a buffer's copies";
  CUevent done = nullptr;
  TILE_TRY(cu.check(cu.cuEventCreate(&done, CU_EVENT_DISABLE_TIMING), action));
  Status status = inPrimary([&, recorded = cu.cuEventRecord(done, stream)]() -> Status {
    TILE_TRY(cu.check(recorded, action));
    CUstream waiter = nullptr;
    TILE_TRY(cu.check(cu.cuStreamCreate(&waiter, CU_STREAM_NON_BLOCKING), action));
    CUresult result = cu.cuStreamWaitEvent(waiter, done, 0);
    cu.cuStreamDestroy(waiter);
    return cu.check(result, action);
  });
  cu.cuEventDestroy(done);
  return status;
}

} // namespace tilec::cuda
