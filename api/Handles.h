//===- Handles.h - The objects behind tile.h ------------------------------===//
#pragma once

#include "runtime/core/Message.h"
#include "runtime/core/Module.h"

#include <atomic>
#include <tile/tile.h>

namespace tilec::api {

/// Every handle derives from this alone, so that a `void *` to the one is a pointer to the other.
struct Object {
  virtual ~Object() = default;
  mutable std::atomic<std::size_t> references = 1;
};

template <typename T>
struct Holder : Object {
  explicit Holder(T value) : value(std::move(value)) {}
  T value;
};

TileError *toHandle(const Error &error) noexcept;
/// Call it in a `catch`.
TileError *currentException() noexcept;

struct Required {
  /// A pointer to no items may be null.
  template <typename T>
  Required(T *pointer, std::size_t items = 1) : isNull(!pointer && items > 0) {}
  bool isNull;
};

/// Runs the body of a public function, after checking that none of `required` is null.
template <typename Body>
TileError *guard(const char *function, std::initializer_list<Required> required, Body body) {
  try {
    for (Required pointer : required)
      if (pointer.isNull)
        return toHandle(core::wrongArgument("`", function, "` was given a null pointer"));
    Status status = body();
    return status ? nullptr : toHandle(status.error());
  } catch (...) {
    return currentException();
  }
}

/// Gives `result` to the caller as a new handle.
template <typename Handle, typename T>
Status deliver(Expected<T> result, Handle **handle) {
  TILE_TRY(result);
  *handle = new Handle(std::move(*result));
  return {};
}

} // namespace tilec::api

struct TileError final : tilec::api::Holder<tilec::Error> {
  using Holder::Holder;
};
struct TileText final : tilec::api::Holder<std::string> {
  using Holder::Holder;
};
struct TileDevice final : tilec::api::Holder<std::shared_ptr<tilec::core::Device>> {
  using Holder::Holder;
};
struct TileModule final : tilec::api::Holder<std::shared_ptr<tilec::core::Module>> {
  using Holder::Holder;
};
