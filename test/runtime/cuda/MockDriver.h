//===- MockDriver.h - A libcuda.so.1 with the simulator behind it ---------===//
#pragma once

#include <cuda.h>
#include <string>

/// What a test may set and see. GPUs 0 and 1 have compute capability 9.0, and then come 8.6, 7.5
/// and 13.1.
struct MockState {
  std::string failing; ///< The function that gives `failure`.
  CUresult failure = CUDA_ERROR_UNKNOWN;
  std::string ptx; ///< What was loaded last.
  int loads = 0, libraries = 0, allocations = 0, launches = 0, graphs = 0;
  bool skipsKernels = false;
  int version = 13000, largestCluster = 8;
  bool lacksPools = false; ///< Read when a GPU first lends a workspace.
  unsigned launchCluster = 0;
  bool launchedAsDependent = false;
  int lookups = 0; ///< Of pointers.
  std::uint64_t instructions = 0;
  float millisecondsPerInstruction = 0; ///< What a timer shows, beyond 1.5.
  int pools = 0, borrowed = 0;          ///< The second counts what is out of any pool.
  cuuint64_t poolKeeps = 0;
  CUstream borrowStream = nullptr, returnStream = nullptr;
  CUcontext launchContext = nullptr;
  CUstream launchStream = nullptr;
};

MockState &mockState();
/// A context that is not a primary one.
CUcontext mockContext(CUdevice device);
