//===- Buffers.h - A device's memory, behind tile.h -----------------------===//
#pragma once

#include "api/Handles.h"

struct TileBuffer final : tilec::api::Object {
  ~TileBuffer() override;

  /// If so, its address may have gone to another allocation.
  bool isLost() const { return device->hasEnded(epoch); }

  tilec::Status write(size_t offset, const void *from, size_t count);
  tilec::Status read(size_t offset, void *to, size_t count) const;

  std::shared_ptr<tilec::core::Device> device;
  tilec::driver::Address address = 0;
  size_t bytes = 0;
  std::uint64_t epoch = 0;

private:
  /// Checks a copy, and waits for whatever may still be using the buffer.
  tilec::Status beginCopy(const void *host, size_t offset, size_t count) const;
};
