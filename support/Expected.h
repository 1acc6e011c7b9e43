//===- Expected.h - A value, or the reason why there is none --------------===//
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace tilec {

enum class ErrorCode {
  Program,  ///< The source or the module is wrong.
  Argument, ///< An argument, parameter or option is wrong.
  Io,       ///< A file cannot be read or written.
  NoDevice, ///< There is no driver, or no such GPU.
  Device,   ///< The driver failed, or the simulator found a fault.
  Internal, ///< A bug in Tile.
};

struct Error {
  ErrorCode code;
  std::string message;
};

template <typename T>
class [[nodiscard]] Expected {
public:
  Expected(T value) : state(std::move(value)) {}
  Expected(Error error) : state(std::move(error)) {}

  explicit operator bool() const { return state.index() == 0; }
  T &operator*() { return *std::get_if<0>(&state); }
  const T &operator*() const { return *std::get_if<0>(&state); }
  T *operator->() { return &**this; }
  const T *operator->() const { return &**this; }
  const Error &error() const { return *std::get_if<1>(&state); }

private:
  std::variant<T, Error> state;
};

/// Success (`return {};`) or an error.
class [[nodiscard]] Status {
public:
  Status() = default;
  Status(Error error) : failure(std::move(error)) {}

  explicit operator bool() const { return !failure; }
  const Error &error() const { return *failure; }

private:
  std::optional<Error> failure;
};

} // namespace tilec

/// Returns from the calling function if `expression`, a Status or an Expected, failed.
#define TILE_TRY(expression)                                                                       \
  do {                                                                                             \
    if (auto &&tried = (expression); !tried)                                                       \
      return tried.error();                                                                        \
  } while (false)
