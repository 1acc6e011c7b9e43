//===- HostDevice.cpp - A device whose memory is the host's ---------------===//
#include "runtime/core/HostDevice.h"

#include "runtime/core/Message.h"

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <mutex>

namespace tilec::core {
namespace {

class HostStream final : public Stream {
public:
  driver::Stream native() const override { return nullptr; }
  Status wait() override { return {}; }
  Status startTimer() override {
    start = Clock::now();
    return {};
  }
  Expected<double> stopTimer() override {
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
};

/// The buffers of every host device, since each can use the others'.
struct Allocations {
  std::mutex mutex;
  std::map<driver::Address, std::size_t, std::greater<>> sizes;
};

Allocations &allocations() {
  // Never destroyed, since a buffer in a caller's static variable may be released after it.
  static auto &all = *new Allocations();
  return all;
}

} // namespace

Status HostDevice::run(std::span<const Job> jobs, std::size_t workspaceBytes,
                       driver::Stream stream) {
  if (stream)
    return wrongArgument("the stream belongs to a GPU, not to ", name);
  return Device::run(jobs, workspaceBytes, stream);
}

Expected<std::unique_ptr<Stream>> HostDevice::createStream() {
  return std::unique_ptr<Stream>(std::make_unique<HostStream>());
}

Expected<driver::Address> HostDevice::allocate(std::size_t bytes) {
  void *memory = nullptr;
  if (posix_memalign(&memory, 256, bytes) != 0)
    return Error{ErrorCode::Device, concat("cannot allocate ", bytes, " bytes on the host")};
  auto address = reinterpret_cast<driver::Address>(memory);
  std::lock_guard lock(allocations().mutex);
  allocations().sizes[address] = bytes;
  return address;
}

void HostDevice::release(driver::Address address) {
  std::lock_guard lock(allocations().mutex);
  allocations().sizes.erase(address);
  std::free(reinterpret_cast<void *>(address));
}

Expected<driver::Address> HostDevice::borrow(std::size_t bytes, driver::Stream) {
  Expected<driver::Address> address = allocate(bytes);
  // These bytes are NaN in every float type, so reading what nothing wrote shows in a result.
  if (address)
    std::memset(reinterpret_cast<void *>(*address), 0xff, bytes);
  return address;
}

Status HostDevice::write(driver::Address to, const void *from, std::size_t bytes) {
  std::memcpy(reinterpret_cast<void *>(to), from, bytes);
  return {};
}

Status HostDevice::read(void *to, driver::Address from, std::size_t bytes) {
  std::memcpy(to, reinterpret_cast<const void *>(from), bytes);
  return {};
}

Expected<AddressRange> HostDevice::checkPointer(const std::string &argument, const Tensor &tensor,
                                                Destination) const {
  if (tensor.onGpu)
    return wrongArgument("argument `", argument, "` is on a GPU, but `", name,
                         "` needs the host's memory");
  std::lock_guard lock(allocations().mutex);
  auto found = allocations().sizes.lower_bound(tensor.data);
  if (found == allocations().sizes.end() || tensor.data - found->first >= found->second)
    return AddressRange();
  return checkWithin(argument, tensor, {found->first, found->second});
}

} // namespace tilec::core
