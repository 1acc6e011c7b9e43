//===- CudaFunction.cpp - Loads and launches one kernel -------------------===//
#include "runtime/core/Message.h"
#include "runtime/core/Printing.h"
#include "runtime/cuda/CudaDriver.h"
#include "runtime/cuda/DriverOutput.h"

namespace tilec::cuda {
namespace {

using core::concat;

/// The first drivers that read PTX 8.1, and whose graphs take a programmatic dependent launch.
constexpr int withPtx81 = 12010, withDependentGraphs = 12030;

CUlaunchConfig configOf(const driver::Launch &launch) {
  return {launch.grid[0],  launch.grid[1],  launch.grid[2],    launch.block[0],
          launch.block[1], launch.block[2], launch.sharedBytes};
}

/// A `CUlibrary` belongs to no context, so one serves a stream of any, and outlasts a reset.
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
    prints = ptx.find(") vprintf\n") != std::string::npos;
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

  Expected<int> largestCluster(const driver::Launch &launch) override {
    return driver.inPrimary([&]() -> Expected<int> {
      CUfunction function = nullptr;
      CUlaunchConfig config = configOf(launch);
      int blocks = 0;
      TILE_TRY(cu.check(cu.cuKernelGetFunction(&function, kernel), launching));
      TILE_TRY(
          cu.check(cu.cuOccupancyMaxPotentialClusterSize(&blocks, function, &config), launching));
      return blocks;
    });
  }

  Status launch(const driver::Launch &launch, driver::Stream given) override {
    auto *stream = static_cast<CUstream>(given);
    if (!prints || !core::printHandler.write)
      return enqueue(launch, stream);
    return catchOutput([&]() -> Status {
      TILE_TRY(enqueue(launch, stream));
      return driver.inContextOf(stream, [&] {
        return driver.isCapturing(stream) ? Status()
                                          : cu.check(cu.cuStreamSynchronize(stream), launching);
      });
    });
  }

private:
  Status enqueue(const driver::Launch &launch, CUstream stream) {
    return driver.enqueue(stream, [&]() -> Status {
      CUfunction function = nullptr;
      CUresult found = cu.cuKernelGetFunction(&function, kernel);
      // Nothing else has used the GPU since it was reset. Asking first would slow every launch.
      if (found == CUDA_ERROR_CONTEXT_IS_DESTROYED && driver.activate())
        found = cu.cuKernelGetFunction(&function, kernel);
      TILE_TRY(cu.check(found, launching));
      std::array<CUlaunchAttribute, 2> attributes{
          {{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION},
           {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}}};
      attributes[0].value.programmaticStreamSerializationAllowed = 1;
      attributes[1].value.clusterDim = {launch.cluster[0], launch.cluster[1], launch.cluster[2]};
      bool clustered = launch.cluster != std::array<std::uint32_t, 3>{1, 1, 1};
      bool dependent =
          launch.dependentLaunch && (graphsTakeDependents || !driver.isCapturing(stream));
      CUlaunchConfig config = configOf(launch);
      config.hStream = stream;
      config.attrs = &attributes[!dependent];
      config.numAttrs = unsigned{dependent} + clustered;
      return cu.check(cu.cuLaunchKernelEx(&config, function, launch.parameters.data(), nullptr),
                      launching);
    });
  }

  const CudaDriver &driver;
  const Library &cu;
  std::string launching;
  bool graphsTakeDependents = cu.version() >= withDependentGraphs;
  bool prints = false;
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

Expected<std::unique_ptr<driver::Function>>
CudaDriver::load(std::string_view ptx, const std::string &kernel, std::uint32_t sharedBytes) {
  if (cu.version() < withPtx81 && ptx.find(".version 8.1") != std::string_view::npos)
    return Error{ErrorCode::Device, concat("the NVIDIA driver is too old for `", kernel,
                                           "`: a cluster, or over 4 KiB of parameters, needs that "
                                           "of CUDA 12.1; update it to 530 or later")};
  auto function = std::make_unique<CudaFunction>(*this, kernel);
  TILE_TRY(inPrimary([&] { return function->load(std::string(ptx), kernel, sharedBytes); }));
  return std::unique_ptr<driver::Function>(std::move(function));
}

} // namespace tilec::cuda
