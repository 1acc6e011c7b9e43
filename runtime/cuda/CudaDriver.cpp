//===- CudaDriver.cpp - Loads and launches PTX on one GPU -----------------===//
#include "runtime/cuda/CudaDriver.h"

#include "runtime/core/Message.h"

#include <bit>

namespace tilec::cuda {
namespace {

using core::concat;

/// A `CUlibrary` belongs to no context, so one serves a stream of any.
class CudaFunction final : public driver::Function {
public:
  CudaFunction(const CudaDriver &driver, const std::string &name)
      : driver(driver), cu(driver.cu), launching(concat("launch `", name, "`")) {}
  CudaFunction(const CudaFunction &) = delete;
  ~CudaFunction() override {
    if (BesideCapture beside(cu); library)
      cu.cuLibraryUnload(library);
  }

  Status load(const std::string &ptx, const std::string &name, std::uint32_t sharedBytes) {
    ContextScope scope(cu, driver.primary);
    BesideCapture beside(cu);
    CUresult result = cu.cuLibraryLoadData(&library, ptx.c_str(), options.data(), values.data(),
                                           options.size(), nullptr, nullptr, 0);
    if (result == CUDA_SUCCESS)
      result = cu.cuLibraryGetKernel(&kernel, library, name.c_str());
    // The driver may put off assembling until this call, and a launch must not do it.
    if (CUfunction function = nullptr; result == CUDA_SUCCESS)
      result = cu.cuKernelGetFunction(&function, kernel);
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
      return Error{ErrorCode::Device,
                   concat("the NVIDIA driver is too old for the PTX of `", name,
                          "`; update the driver", log[0] ? "\n" : "", log.data())};
    if (Status loaded = cu.check(result, concat("load `", name, "`")); !loaded)
      return Error{ErrorCode::Device,
                   concat(loaded.error().message, log[0] ? "\n" : "", log.data())};
    return cu.check(cu.cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                            int(sharedBytes), kernel, driver.device),
                    concat("give `", name, "` ", sharedBytes, " bytes of shared memory"));
  }

  Status launch(const driver::Launch &launch, driver::Stream stream) override {
    Expected<CUcontext> context = driver.contextFor(static_cast<CUstream>(stream));
    TILE_TRY(context);
    ContextScope scope(cu, *context);
    CUfunction function = nullptr;
    TILE_TRY(cu.check(cu.cuKernelGetFunction(&function, kernel), launching));
    std::array<CUlaunchAttribute, 2> attributes{
        {{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION},
         {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}}};
    attributes[0].value.programmaticStreamSerializationAllowed = 1;
    attributes[1].value.clusterDim = {launch.cluster[0], launch.cluster[1], launch.cluster[2]};
    bool clustered = launch.cluster != std::array<std::uint32_t, 3>{1, 1, 1};
    CUlaunchConfig config{launch.grid[0],
                          launch.grid[1],
                          launch.grid[2],
                          launch.block[0],
                          launch.block[1],
                          launch.block[2],
                          launch.sharedBytes,
                          static_cast<CUstream>(stream),
                          &attributes[!launch.startsEarly],
                          unsigned{launch.startsEarly} + clustered};
    return cu.check(cu.cuLaunchKernelEx(&config, function, launch.parameters.data(), nullptr),
                    launching);
  }

private:
  const CudaDriver &driver;
  const Library &cu;
  std::string launching;
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  // The driver may use these whenever it assembles the library for a context.
  std::array<char, 2048> log{};
  // Line tables are for profilers, and change no instruction.
  std::array<CUjit_option, 3> options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                                      CU_JIT_GENERATE_LINE_INFO};
  std::array<void *, 3> values{log.data(), reinterpret_cast<void *>(log.size() - 1),
                               reinterpret_cast<void *>(1)};
};

} // namespace

Expected<CudaDriver> CudaDriver::open(const Library &cu, int ordinal) {
  CudaDriver driver(cu);
  std::string action = concat("open GPU ", ordinal);
  TILE_TRY(cu.check(cu.cuDeviceGet(&driver.device, ordinal), action));
  std::array<char, 256> name{};
  TILE_TRY(cu.check(cu.cuDeviceGetName(name.data(), name.size() - 1, driver.device), action));
  driver::Properties &gpu = driver.gpu;
  int major = 0, minor = 0;
  for (auto [value, attribute] :
       {std::pair(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        std::pair(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        std::pair(&gpu.multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        std::pair(&gpu.sharedBytesPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)})
    TILE_TRY(cu.check(cu.cuDeviceGetAttribute(value, attribute, driver.device), action));
  gpu.name = name.data();
  gpu.computeCapability = 10 * major + minor;
  TILE_TRY(cu.check(cu.cuDevicePrimaryCtxRetain(&driver.primary, driver.device), action));
  return driver;
}

Expected<std::unique_ptr<driver::Function>>
CudaDriver::load(std::string_view ptx, const std::string &kernel, std::uint32_t sharedBytes) {
  auto function = std::make_unique<CudaFunction>(*this, kernel);
  TILE_TRY(function->load(std::string(ptx), kernel, sharedBytes));
  return std::unique_ptr<driver::Function>(std::move(function));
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

} // namespace tilec::cuda
