//===- Library.h - The CUDA driver, opened at run time --------------------===//
#pragma once

#include "support/Expected.h"

#include <cuda.h>
#include <string_view>

namespace tilec::cuda {

// Each function, and the suffix of its symbol in the drivers of CUDA 12.0 and later.
// clang-format off
#define TILE_CUDA_FUNCTIONS(X)                                                                     \
  X(cuInit, "") X(cuGetErrorName, "") X(cuGetErrorString, "")                                      \
  X(cuDeviceGetCount, "") X(cuDeviceGet, "") X(cuDeviceGetName, "")                                \
  X(cuDeviceGetAttribute, "") X(cuDevicePrimaryCtxRetain, "") X(cuCtxGetCurrent, "")               \
  X(cuCtxGetDevice, "") X(cuCtxPushCurrent, "_v2") X(cuCtxPopCurrent, "_v2")                       \
  X(cuCtxGetId, "") X(cuCtxSynchronize, "") X(cuDriverGetVersion, "")                              \
  X(cuMemAlloc, "_v2") X(cuMemFree, "_v2") X(cuMemcpyHtoD, "_v2")                                  \
  X(cuMemcpyDtoH, "_v2") X(cuPointerGetAttributes, "") X(cuStreamCreate, "")                       \
  X(cuStreamIsCapturing, "") X(cuStreamWaitEvent, "") X(cuOccupancyMaxPotentialClusterSize, "")    \
  X(cuStreamDestroy, "_v2") X(cuStreamSynchronize, "") X(cuStreamGetCtx, "")                       \
  X(cuEventCreate, "") X(cuEventDestroy, "_v2") X(cuEventRecord, "")                               \
  X(cuEventElapsedTime, "") X(cuLibraryLoadData, "") X(cuLibraryUnload, "")                        \
  X(cuLibraryGetKernel, "") X(cuKernelGetFunction, "") X(cuKernelSetAttribute, "")                 \
  X(cuTensorMapEncodeTiled, "") X(cuLaunchKernelEx, "") X(cuMemPoolCreate, "")                     \
  X(cuMemPoolSetAttribute, "") X(cuMemAllocFromPoolAsync, "") X(cuMemFreeAsync, "")                \
  X(cuMemcpyDtoD, "_v2") X(cuStreamBeginCapture, "_v2") X(cuStreamEndCapture, "")                  \
  X(cuGraphInstantiateWithFlags, "") X(cuGraphDestroy, "") X(cuGraphExecDestroy, "")               \
  X(cuGraphLaunch, "") X(cuThreadExchangeStreamCaptureMode, "") X(cuTensorMapReplaceAddress, "")
// clang-format on

struct Library {
#define TILE_DECLARE(name, suffix) decltype(&::name) name; // NOLINT(bugprone-macro-parentheses)
  TILE_CUDA_FUNCTIONS(TILE_DECLARE)
#undef TILE_DECLARE

  /// Set in the child of a `fork`, where every function then fails without reaching the driver.
  bool isForked;

  /// Opens and initialises the driver, once in a process.
  static Expected<const Library *> open();

  /// 12010 for the driver of CUDA 12.1.
  int version() const {
    int number = 0;
    cuDriverGetVersion(&number);
    return number;
  }

  /// Turns a failure into "cannot `action`: NAME (explanation)".
  Status check(CUresult result, std::string_view action) const;
};

/// Makes a context current, and puts back the caller's at the end of the scope. If that fails, so
/// does the call that needed the context.
class ContextScope {
public:
  ContextScope(const Library &cu, CUcontext context) : cu(cu) {
    CUcontext current = nullptr;
    cu.cuCtxGetCurrent(&current);
    pushed = current != context && cu.cuCtxPushCurrent(context) == CUDA_SUCCESS;
  }
  ContextScope(const ContextScope &) = delete;
  ~ContextScope() {
    if (CUcontext popped = nullptr; pushed)
      cu.cuCtxPopCurrent(&popped);
  }

private:
  const Library &cu;
  bool pushed;
};

/// Lets this thread load code, allocate and wait for a stream while another stream, even another
/// thread's, is being captured. The driver would otherwise refuse them, and spoil the capture.
class BesideCapture {
public:
  explicit BesideCapture(const Library &cu) : cu(cu) {
    cu.cuThreadExchangeStreamCaptureMode(&mode);
  }
  BesideCapture(const BesideCapture &) = delete;
  ~BesideCapture() { cu.cuThreadExchangeStreamCaptureMode(&mode); }

private:
  const Library &cu;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// The context of a stream, which for a default stream is the current one and may be null.
CUresult findContext(const Library &cu, CUstream stream, CUcontext &context);

struct StreamOwner {
  CUcontext context = nullptr;
  CUdevice device = 0;
  bool isDefaultStream = true;
};
Expected<StreamOwner> ownerOf(const Library &cu, CUstream stream);

} // namespace tilec::cuda
