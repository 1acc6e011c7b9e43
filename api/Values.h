//===- Values.h - Reads and writes the structs of tile.h ------------------===//
#pragma once

#include "runtime/core/Message.h"
#include "runtime/core/Module.h"

#include <tile/tile.h>

namespace tilec::api {

Expected<manifest::Definitions> readSettings(const TileSetting *settings, std::size_t count);

TileValue writeValue(const manifest::Value &value);

Expected<core::Options> readOptions(const TileOptions *options);

/// Names an argument of `declared` by its position.
auto namesOf(const auto &declared) {
  return [&declared](std::size_t i) {
    return i < declared.size() ? declared[i].name : core::concat(i);
  };
}

/// `nameOf` names the arguments in messages. `allowUntyped` accepts a type that is all zeros.
Expected<std::vector<core::Operand>>
readOperands(const TileValue *values, std::size_t count,
             const std::function<std::string(std::size_t)> &nameOf, bool allowUntyped = false);

} // namespace tilec::api
