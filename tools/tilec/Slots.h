//===- Slots.h - The arguments that the command line names ----------------===//
#pragma once

#include "runtime/core/Message.h"
#include "tools/tilec/Array.h"
#include "tools/tilec/CommandLine.h"

namespace tilec::cli {

/// One argument on its way from the command line to the device and back.
struct Slot {
  TileArgumentInfo info;
  tile::Value scalar;
  std::optional<tile::Tensor> view; ///< Its type is zeros until it is known.
  std::string generator;            ///< Empty if `array` came from a file.
  Array array;
  std::optional<tile::Buffer> buffer;

  bool written() const { return info.role == TILE_ROLE_OUT || info.role == TILE_ROLE_INOUT; }
  Error blame(const Error &error) const {
    return {error.code, core::concat("argument `", info.name, "`: ", error.message)};
  }
};

/// Only the arguments that are named, and only their types, shapes and strides.
Expected<std::vector<Slot>> readExamples(const CommandLine &line, const tile::Entry &entry);
/// Every argument of the call, with no data, at addresses that are aligned and lie apart.
Expected<std::vector<Slot>> outlineCall(const CommandLine &line, const tile::Entry &entry);

/// The entry that the command line names, with a slot for each of its arguments on the device.
struct LoadedCall {
  tile::Entry entry;
  tile::Device device;
  std::vector<Slot> slots;
};
Expected<LoadedCall> loadCall(const CommandLine &line);

tile::Arguments valuesOf(const std::vector<Slot> &slots);

} // namespace tilec::cli
