//===- Handles.h - The handles and errors of tile.h -----------------------===//
#pragma once

#include <memory>
#include <nanobind/nanobind.h>
#include <string>
#include <tile/tile.h>

namespace tilepy {

namespace nb = nanobind;

struct Release {
  void operator()(const void *handle) const { tile_release(handle); }
};
template <typename Handle>
using Owned = std::unique_ptr<Handle, Release>;

/// Raises the Python exception for `code`. One that is pending becomes its cause.
[[noreturn]] void fail(TileErrorCode code, const std::string &message);
/// Takes `error`, and raises it unless it is null.
void check(TileError *error);
[[noreturn]] void refuseArgument(const char *name, const std::string &complaint);

/// Messages quote paths, which need not be UTF-8.
nb::str textOf(std::string_view text);
std::string typeNameOf(nb::handle object);

} // namespace tilepy
