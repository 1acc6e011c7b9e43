//===- Device.cpp - Memory, streams and something that runs kernels -------===//
#include "runtime/core/Device.h"

#include "runtime/core/Message.h"

namespace tilec::core {

Status Stream::beginCapture() { return wrongArgument("only a GPU's stream can capture a graph"); }

Expected<std::unique_ptr<Graph>> Stream::endCapture() { return Stream::beginCapture().error(); }

Status Device::run(std::span<const Job> jobs, std::size_t, driver::Stream stream) {
  for (const Job &job : jobs)
    TILE_TRY(job.executable->run(*job.call, stream));
  return {};
}

Status checkWithin(const std::string &argument, const Tensor &tensor, driver::Address start,
                   std::size_t bytes) {
  auto [begin, end] = tensor.span();
  if (begin - start <= bytes && end - start <= bytes)
    return {};
  return wrongArgument("argument `", argument, "` reaches from byte ", std::int64_t(begin - start),
                       " to byte ", std::int64_t(end - start), " of a buffer of ", bytes);
}

} // namespace tilec::core
