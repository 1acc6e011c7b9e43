//===- Device.h - Memory, streams and something that runs kernels ---------===//
#pragma once

#include "runtime/core/Executable.h"

namespace tilec::core {

class Graph {
public:
  virtual ~Graph() = default;
  virtual Status launch(driver::Stream stream) = 0;
};

class Stream {
public:
  virtual ~Stream() = default;
  virtual driver::Stream native() const = 0;
  virtual Status wait() = 0;
  virtual Status startTimer() = 0;
  /// Waits, and gives the milliseconds since `startTimer`.
  virtual Expected<double> stopTimer() = 0;
  /// Only a GPU's stream can.
  virtual Status beginCapture();
  virtual Expected<std::unique_ptr<Graph>> endCapture();
};

/// One kernel to launch.
struct Job {
  const Executable *executable;
  const Call *call;
};

/// The stream that a call is for; nothing if the call is only being prepared, and reads no memory.
using Destination = std::optional<driver::Stream>;

/// What one allocation spans.
struct AddressRange {
  driver::Address start = 0;
  std::size_t bytes = 0; ///< 0 if the device does not know.

  bool holds(const Tensor &tensor) const;
};

/// Any thread may call any method. A device outlives its streams and its memory.
class Device {
public:
  using Counters = std::vector<std::pair<const char *, std::uint64_t>>;

  Device(std::string name, std::string description)
      : name(std::move(name)), description(std::move(description)) {}
  virtual ~Device() = default;

  /// Null for the interpreter, which runs no PTX.
  virtual driver::Driver *driver() = 0;
  /// Whether `run` does nothing but hand each launch to the driver.
  virtual bool isGpu() const { return false; }
  virtual Counters counters() const { return {}; }
  /// Launches all that one call of an entry needs, in order. `workspaceBytes` is for the counters.
  virtual Status run(std::span<const Job> jobs, std::size_t workspaceBytes, driver::Stream stream);

  virtual Expected<std::unique_ptr<Stream>> createStream() = 0;
  /// Waits for the work of every stream.
  virtual Status synchronize() { return {}; }
  /// Waits for the work of one, and says whether it could. It spoils no capture.
  virtual bool settle(driver::Stream stream) { return true; }

  /// Resetting a GPU frees all its memory, and ends an epoch.
  virtual std::uint64_t epoch() const { return 0; }
  virtual bool hasEnded(std::uint64_t epoch) const { return false; }

  /// Memory that starts on 256 bytes.
  virtual Expected<driver::Address> allocate(std::size_t bytes) = 0;
  virtual void release(driver::Address address) = 0;
  /// Memory on 256 bytes for the work that `stream` is given until `giveBack`.
  virtual Expected<driver::Address> borrow(std::size_t bytes, driver::Stream stream) = 0;
  virtual void giveBack(driver::Address address, driver::Stream stream) = 0;
  virtual Status write(driver::Address to, const void *from, std::size_t bytes) = 0;
  virtual Status read(void *to, driver::Address from, std::size_t bytes) = 0;
  virtual Status copy(driver::Address to, driver::Address from, std::size_t bytes) = 0;

  /// Refuses memory that this device cannot reach, or that leaves an allocation that it knows.
  virtual Expected<AddressRange> checkPointer(const std::string &argument, const Tensor &tensor,
                                              Destination stream) const = 0;

  const std::string name, description;
};

/// Refuses a tensor that reaches outside the allocation in which it starts.
Expected<AddressRange> checkWithin(const std::string &argument, const Tensor &tensor,
                                   AddressRange allocation);

} // namespace tilec::core
