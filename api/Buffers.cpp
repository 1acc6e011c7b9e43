//===- Buffers.cpp - A device's memory, behind tile.h ---------------------===//
#include "api/Buffers.h"

#include "api/Dlpack.h"

using namespace tilec;
using api::guard;

TileBuffer::~TileBuffer() {
  if (address && !isLost())
    device->release(address);
}

Status TileBuffer::beginCopy(const void *host, size_t offset, size_t count) const {
  if (isLost())
    return core::wrongArgument("this buffer was freed when ", device->name,
                               " was reset; create another");
  if (offset > bytes || count > bytes - offset)
    return core::wrongArgument("cannot copy ", count, " bytes at offset ", offset,
                               " of a buffer of ", bytes);
  if (count > 0 && !host)
    return core::wrongArgument("cannot copy through a null pointer");
  return count > 0 ? device->synchronize() : Status();
}

Status TileBuffer::write(size_t offset, const void *from, size_t count) {
  TILE_TRY(beginCopy(from, offset, count));
  return count ? device->write(address + offset, from, count) : Status();
}

Status TileBuffer::read(size_t offset, void *to, size_t count) const {
  TILE_TRY(beginCopy(to, offset, count));
  return count ? device->read(to, address + offset, count) : Status();
}

static Status create(TileDevice *device, size_t bytes, TileBuffer **buffer) {
  auto created = std::make_unique<TileBuffer>();
  Expected<driver::Address> address = device->value->allocate(std::max<size_t>(bytes, 1));
  TILE_TRY(address);
  created->device = device->value;
  created->address = *address;
  created->bytes = bytes;
  created->epoch = device->value->epoch();
  *buffer = created.release();
  return {};
}

TileError *tile_buffer_create(TileDevice *device, size_t bytes, TileBuffer **buffer) {
  return guard("tile_buffer_create", {device, buffer},
               [&] { return create(device, bytes, buffer); });
}

TileError *tile_buffer_create_for(TileDevice *device, TileType type, const int64_t *shape,
                                  size_t rank, TileBuffer **buffer) {
  return guard("tile_buffer_create_for", {device, {shape, rank}, buffer}, [&]() -> Status {
    if (!manifest::fromDlpack(type))
      return core::wrongArgument("cannot allocate elements of a type that Tile lacks");
    // A size that overflows becomes one that no device has.
    constexpr size_t most = SIZE_MAX / 2;
    size_t bytes = type.bits / 8;
    for (size_t axis = 0; axis < rank; ++axis) {
      if (shape[axis] < 0)
        return core::wrongArgument("cannot allocate an extent of ", shape[axis], " on axis ", axis);
      auto extent = size_t(shape[axis]);
      bytes = extent != 0 && bytes > most / extent ? most : bytes * extent;
    }
    return create(device, bytes, buffer);
  });
}

void *tile_buffer_data(const TileBuffer *buffer) {
  return buffer && !buffer->isLost() ? reinterpret_cast<void *>(buffer->address) : nullptr;
}

size_t tile_buffer_bytes(const TileBuffer *buffer) { return buffer ? buffer->bytes : 0; }

TileError *tile_buffer_write(TileBuffer *buffer, size_t offset, const void *from, size_t bytes) {
  return guard("tile_buffer_write", {buffer}, [&] { return buffer->write(offset, from, bytes); });
}

TileError *tile_buffer_read(const TileBuffer *buffer, size_t offset, void *to, size_t bytes) {
  return guard("tile_buffer_read", {buffer}, [&] { return buffer->read(offset, to, bytes); });
}
