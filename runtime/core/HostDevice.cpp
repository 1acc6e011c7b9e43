//===- HostDevice.cpp - A device whose memory is the host's ---------------===//
#include "runtime/core/HostDevice.h"

#include "runtime/core/Message.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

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

} // namespace

Expected<std::unique_ptr<Stream>> HostDevice::createStream() {
  return std::unique_ptr<Stream>(std::make_unique<HostStream>());
}

Expected<driver::Address> HostDevice::allocate(std::size_t bytes) {
  void *memory = nullptr;
  if (posix_memalign(&memory, 256, bytes) != 0)
    return Error{ErrorCode::Device, concat("cannot allocate ", bytes, " bytes on the host")};
  return reinterpret_cast<driver::Address>(memory);
}

void HostDevice::release(driver::Address address) { std::free(reinterpret_cast<void *>(address)); }

Status HostDevice::write(driver::Address to, const void *from, std::size_t bytes) {
  std::memcpy(reinterpret_cast<void *>(to), from, bytes);
  return {};
}

Status HostDevice::read(void *to, driver::Address from, std::size_t bytes) {
  std::memcpy(to, reinterpret_cast<const void *>(from), bytes);
  return {};
}

Status HostDevice::checkPointer(const std::string &argument, const Tensor &tensor) const {
  if (tensor.onGpu)
    return wrongArgument("argument `", argument, "` is on a GPU, but `", name,
                         "` needs the host's memory");
  return {};
}

void showPrinted(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

} // namespace tilec::core
