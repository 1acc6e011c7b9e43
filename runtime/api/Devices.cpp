//===- Devices.cpp - Devices, streams and buffers of tile.h ---------------===//
#include "runtime/api/Handles.h"
#include "runtime/jit/Open.h"

using namespace tilec;
using api::guard;

struct TileStream final : api::Object {
  std::shared_ptr<core::Device> device;
  std::unique_ptr<core::Stream> stream;
};

struct TileBuffer final : api::Object {
  ~TileBuffer() override {
    if (address)
      device->release(address);
  }

  Status checkCopy(const void *host, size_t offset, size_t count) const {
    if (offset > bytes || count > bytes - offset)
      return core::wrongArgument("cannot copy ", count, " bytes at offset ", offset,
                                 " of a buffer of ", bytes);
    if (count > 0 && !host)
      return core::wrongArgument("cannot copy through a null pointer");
    return {};
  }

  std::shared_ptr<core::Device> device;
  driver::Address address = 0;
  size_t bytes = 0;
};

TileError *tileDeviceOpen(const char *name, TileDevice **device) {
  return guard("tileDeviceOpen", {name, device},
               [&] { return api::deliver(jit::openDevice(name), device); });
}

const char *tileDeviceName(const TileDevice *device) {
  return device ? device->value->name.c_str() : "";
}

const char *tileDeviceDescription(const TileDevice *device) {
  return device ? device->value->description.c_str() : "";
}

const char *tileDeviceCounter(const TileDevice *device, size_t index, uint64_t *value) {
  const char *name = nullptr;
  tileRelease(guard("tileDeviceCounter", {device, value}, [&] {
    if (core::Device::Counters counters = device->value->counters(); index < counters.size())
      std::tie(name, *value) = counters[index];
    return Status();
  }));
  return name;
}

TileError *tileStreamCreate(TileDevice *device, TileStream **stream) {
  return guard("tileStreamCreate", {device, stream}, [&]() -> Status {
    auto created = device->value->createStream();
    TILE_TRY(created);
    *stream = new TileStream();
    (*stream)->device = device->value;
    (*stream)->stream = std::move(*created);
    return {};
  });
}

CUstream_st *tileStreamNative(const TileStream *stream) {
  return stream ? static_cast<CUstream_st *>(stream->stream->native()) : nullptr;
}

TileError *tileStreamWait(TileStream *stream) {
  return guard("tileStreamWait", {stream}, [&] { return stream->stream->wait(); });
}

TileError *tileStreamStartTimer(TileStream *stream) {
  return guard("tileStreamStartTimer", {stream}, [&] { return stream->stream->startTimer(); });
}

TileError *tileStreamStopTimer(TileStream *stream, double *milliseconds) {
  return guard("tileStreamStopTimer", {stream, milliseconds}, [&]() -> Status {
    Expected<double> elapsed = stream->stream->stopTimer();
    TILE_TRY(elapsed);
    *milliseconds = *elapsed;
    return {};
  });
}

TileError *tileBufferCreate(TileDevice *device, size_t bytes, TileBuffer **buffer) {
  return guard("tileBufferCreate", {device, buffer}, [&]() -> Status {
    auto created = std::make_unique<TileBuffer>();
    Expected<driver::Address> address = device->value->allocate(std::max<size_t>(bytes, 1));
    TILE_TRY(address);
    created->device = device->value;
    created->address = *address;
    created->bytes = bytes;
    *buffer = created.release();
    return {};
  });
}

void *tileBufferData(const TileBuffer *buffer) {
  return buffer ? reinterpret_cast<void *>(buffer->address) : nullptr;
}

TileError *tileBufferWrite(TileBuffer *buffer, size_t offset, const void *from, size_t bytes) {
  return guard("tileBufferWrite", {buffer}, [&]() -> Status {
    TILE_TRY(buffer->checkCopy(from, offset, bytes));
    return bytes ? buffer->device->write(buffer->address + offset, from, bytes) : Status();
  });
}

TileError *tileBufferRead(const TileBuffer *buffer, size_t offset, void *to, size_t bytes) {
  return guard("tileBufferRead", {buffer}, [&]() -> Status {
    TILE_TRY(buffer->checkCopy(to, offset, bytes));
    return bytes ? buffer->device->read(to, buffer->address + offset, bytes) : Status();
  });
}
