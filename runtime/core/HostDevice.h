//===- HostDevice.h - A device whose memory is the host's -----------------===//
#pragma once

#include "runtime/core/Device.h"

namespace tilec::core {

/// It runs each launch before the launch returns. As it stands, it is the interpreter.
class HostDevice : public Device {
public:
  using Device::Device;

  driver::Driver *driver() override { return nullptr; }
  Status run(std::span<const Job> jobs, std::size_t workspaceBytes, driver::Stream stream) override;
  Expected<std::unique_ptr<Stream>> createStream() override;
  Expected<driver::Address> allocate(std::size_t bytes) override;
  void release(driver::Address address) override;
  Expected<driver::Address> borrow(std::size_t bytes, driver::Stream stream) override;
  void giveBack(driver::Address address, driver::Stream) override { release(address); }
  Status write(driver::Address to, const void *from, std::size_t bytes) override;
  Status read(void *to, driver::Address from, std::size_t bytes) override;
  Status copy(driver::Address to, driver::Address from, std::size_t bytes) override {
    return read(reinterpret_cast<void *>(to), from, bytes);
  }
  Expected<AddressRange> checkPointer(const std::string &argument, const Tensor &tensor,
                                      Destination) const override;
};

} // namespace tilec::core
