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

bool AddressRange::holds(const Tensor &tensor) const {
  auto [begin, end] = tensor.span();
  return begin - start <= bytes && end - start <= bytes;
}

Expected<AddressRange> checkWithin(const std::string &argument, const Tensor &tensor,
                                   AddressRange allocation) {
  auto [start, bytes] = allocation;
  if (bytes == 0 || allocation.holds(tensor))
    return allocation;
  auto [begin, end] = tensor.span();
  return wrongArgument("argument `", argument, "` reaches from byte ", std::int64_t(begin - start),
                       " to byte ", std::int64_t(end - start), " of a buffer of ", bytes);
}

} // namespace tilec::core
