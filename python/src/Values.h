//===- Values.h - Python's numbers and types as values of tile.h ----------===//
#pragma once

#include "Handles.h"

#include <optional>
#include <vector>

namespace tilepy {

/// Gives nothing unless `object` is a number that fits in 64 bits.
std::optional<TileValue> readNumber(nb::handle object);
/// Takes a name such as "bf16", or a framework's dtype.
std::optional<TileType> readType(nb::handle object);
nb::object nameOf(TileType type);
nb::tuple tupleOf(const std::vector<std::int64_t> &shape);

/// The UTF-8 of a `str`, which lives as long as that does.
const char *readName(nb::handle name);
TileSetting readSetting(const char *name, nb::handle value);
/// The result points into the dict's keys.
std::vector<TileSetting> readSettings(const nb::dict &settings);
nb::dict writeSettings(const TileSetting *settings, std::size_t count);

} // namespace tilepy
