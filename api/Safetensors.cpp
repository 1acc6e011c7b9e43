//===- Safetensors.cpp - The tensor files of tile.h -----------------------===//
#include "api/Buffers.h"
#include "api/Dlpack.h"
#include "api/SafetensorsFile.h"

using namespace tilec;
using api::guard;
using api::StoredTensor;

struct TileSafetensors final : api::Holder<api::Safetensors> {
  using Holder::Holder;
};

namespace {

/// A tensor, and the type that it is to be read as.
struct Request {
  const StoredTensor *tensor;
  manifest::ElementType type;

  std::uint64_t bytes() const { return tensor->count * bytesOf(type); }
};

Expected<Request> request(const TileSafetensors *file, const char *name, TileType wanted) {
  Expected<const StoredTensor *> tensor = file->value.find(name);
  TILE_TRY(tensor);
  std::optional type = wanted.bits == 0 ? (*tensor)->type : manifest::fromDlpack(wanted);
  if (!type)
    return core::wrongArgument("`", name, "` cannot be read as a type that Tile lacks");
  return Request{*tensor, *type};
}

/// A tensor goes in parts, so that the host never holds a second copy of the whole.
constexpr std::uint64_t partElements = 1 << 22;

} // namespace

TileError *tile_safetensors_open(const char *path, TileSafetensors **file) {
  return guard("tile_safetensors_open", {path, file},
               [&] { return api::deliver(api::Safetensors::open(path), file); });
}

const char *tile_safetensors_name(const TileSafetensors *file, size_t index) {
  return file && index < file->value.tensors.size() ? file->value.tensors[index].name.c_str()
                                                    : nullptr;
}

const char *tile_safetensors_metadata(const TileSafetensors *file, size_t index,
                                      const char **value) {
  if (!file || !value || index >= file->value.metadata.size())
    return nullptr;
  auto note = std::next(file->value.metadata.begin(), std::ptrdiff_t(index));
  *value = note->second.c_str();
  return note->first.c_str();
}

TileError *tile_safetensors_describe(const TileSafetensors *file, const char *name,
                                     TileTensor *tensor) {
  return guard("tile_safetensors_describe", {file, name, tensor}, [&]() -> Status {
    Expected<const StoredTensor *> found = file->value.find(name);
    TILE_TRY(found);
    *tensor = {.rank = std::int32_t((*found)->shape.size()),
               .type = toDlpack((*found)->type),
               .shape = (*found)->shape.data()};
    return {};
  });
}

TileError *tile_safetensors_read(const TileSafetensors *file, const char *name, TileType type,
                                 void *to, size_t bytes) {
  return guard("tile_safetensors_read", {file, name, {to, bytes}}, [&]() -> Status {
    Expected<Request> asked = request(file, name, type);
    TILE_TRY(asked);
    if (bytes != asked->bytes())
      return core::wrongArgument("`", name, "` takes ", asked->bytes(), " bytes, not ", bytes);
    for (std::uint64_t first = 0, count = asked->tensor->count; first < count;
         first += partElements)
      TILE_TRY(asked->tensor->read(first, std::min(count - first, partElements), asked->type,
                                   static_cast<char *>(to) + first * bytesOf(asked->type)));
    return {};
  });
}

TileError *tile_safetensors_load(const TileSafetensors *file, const char *name, TileType type,
                                 TileBuffer *buffer, size_t offset) {
  return guard("tile_safetensors_load", {file, name, buffer}, [&]() -> Status {
    Expected<Request> asked = request(file, name, type);
    TILE_TRY(asked);
    if (offset > buffer->bytes || asked->bytes() > buffer->bytes - offset)
      return core::wrongArgument("`", name, "` takes ", asked->bytes(),
                                 " bytes, which do not fit at offset ", offset, " of a buffer of ",
                                 buffer->bytes);
    std::string part;
    for (std::uint64_t first = 0, count = asked->tensor->count; first < count;
         first += partElements) {
      std::uint64_t number = std::min(count - first, partElements);
      part.resize(number * bytesOf(asked->type));
      TILE_TRY(asked->tensor->read(first, number, asked->type, part.data()));
      TILE_TRY(buffer->write(offset + first * bytesOf(asked->type), part.data(), part.size()));
    }
    return {};
  });
}
