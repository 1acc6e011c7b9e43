//===- CudaStream.h - A GPU's streams, and the graphs that they capture ---===//
#pragma once

#include "runtime/core/Device.h"
#include "runtime/cuda/CudaDriver.h"

namespace tilec::cuda {

Expected<std::unique_ptr<core::Stream>> createStream(const CudaDriver &gpu);

} // namespace tilec::cuda
