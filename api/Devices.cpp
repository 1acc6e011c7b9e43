//===- Devices.cpp - Devices and streams of tile.h ------------------------===//
#include "api/Handles.h"
#include "api/Open.h"
#include "runtime/cuda/CudaDevice.h"

using namespace tilec;
using api::guard;

struct TileStream final : api::Object {
  std::shared_ptr<core::Device> device;
  std::unique_ptr<core::Stream> stream;
};

struct TileGraph final : api::Holder<std::unique_ptr<core::Graph>> {
  using Holder::Holder;
};

TileError *tile_device_open(const char *name, TileDevice **device) {
  return guard("tile_device_open", {name, device},
               [&] { return api::deliver(api::openDevice(name), device); });
}

const char *tile_device_name(const TileDevice *device) {
  return device ? device->value->name.c_str() : "";
}

const char *tile_device_description(const TileDevice *device) {
  return device ? device->value->description.c_str() : "";
}

const char *tile_device_counter(const TileDevice *device, size_t index, uint64_t *value) {
  const char *name = nullptr;
  tile_release(guard("tile_device_counter", {device, value}, [&] {
    if (core::Device::Counters counters = device->value->counters(); index < counters.size())
      std::tie(name, *value) = counters[index];
    return Status();
  }));
  return name;
}

TileError *tile_device_property(const TileDevice *device, const char *name, int64_t *value) {
  return guard("tile_device_property", {device, name, value}, [&]() -> Status {
    std::optional<int> ordinal = cuda::ordinalIn(device->value->name);
    if (!ordinal)
      return core::wrongArgument("`", device->value->name, "` is not a GPU, and has no properties");
    Expected<int> found = cuda::propertyOf(*ordinal, name);
    TILE_TRY(found);
    *value = *found;
    return {};
  });
}

TileError *tile_stream_create(TileDevice *device, TileStream **stream) {
  return guard("tile_stream_create", {device, stream}, [&]() -> Status {
    auto created = device->value->createStream();
    TILE_TRY(created);
    *stream = new TileStream();
    (*stream)->device = device->value;
    (*stream)->stream = std::move(*created);
    return {};
  });
}

CUstream_st *tile_stream_native(const TileStream *stream) {
  return stream ? static_cast<CUstream_st *>(stream->stream->native()) : nullptr;
}

TileError *tile_stream_wait(TileStream *stream) {
  return guard("tile_stream_wait", {stream}, [&] { return stream->stream->wait(); });
}

TileError *tile_stream_start_timer(TileStream *stream) {
  return guard("tile_stream_start_timer", {stream}, [&] { return stream->stream->startTimer(); });
}

TileError *tile_stream_stop_timer(TileStream *stream, double *milliseconds) {
  return guard("tile_stream_stop_timer", {stream, milliseconds}, [&]() -> Status {
    Expected<double> elapsed = stream->stream->stopTimer();
    TILE_TRY(elapsed);
    *milliseconds = *elapsed;
    return {};
  });
}

TileError *tile_stream_begin_capture(TileStream *stream) {
  return guard("tile_stream_begin_capture", {stream},
               [&] { return stream->stream->beginCapture(); });
}

TileError *tile_stream_end_capture(TileStream *stream, TileGraph **graph) {
  return guard("tile_stream_end_capture", {stream, graph},
               [&] { return api::deliver(stream->stream->endCapture(), graph); });
}

TileError *tile_graph_launch(TileGraph *graph, CUstream_st *stream) {
  return guard("tile_graph_launch", {graph}, [&] { return graph->value->launch(stream); });
}
