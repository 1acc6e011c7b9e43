//===- Bytes.h - Values as bytes, for the build that wrote them -----------===//
//
// This is no format: it follows the structs, and `decode` trusts its input.
// A struct takes part through `fields`, as in manifest/Fields.h.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "manifest/Fields.h"

#include <cstring>
#include <utility>

namespace tilec::jit {

/// Reads or writes, so that each type is described once.
template <bool Reading>
struct Archive {
  std::string bytes;
  std::size_t position = 0;

  void raw(void *data, std::size_t count) {
    if constexpr (Reading)
      position += bytes.copy(static_cast<char *>(data), count, position);
    else
      bytes.append(static_cast<const char *>(data), count);
  }
  std::size_t count(std::size_t value) {
    raw(&value, sizeof(value));
    return value;
  }

  template <typename T>
  void pass(T &value) {
    if constexpr (std::is_scalar_v<T>)
      raw(&value, sizeof(value));
    else if constexpr (!std::is_empty_v<T>)
      fields(&value, [&](const char *, auto member) { pass(value.*member); });
  }
  void pass(std::string &text) {
    resize(text);
    raw(text.data(), text.size());
  }
  void pass(manifest::Expr &expr) {
    passAll(expr.op, expr.value, expr.index, expr.type, expr.operands);
  }
  template <typename T>
  void pass(std::vector<T> &items) {
    resize(items);
    for (T &item : items)
      pass(item);
  }
  template <typename T>
  void pass(std::optional<T> &item) {
    if (count(item.has_value()))
      pass(item ? *item : item.emplace());
  }
  template <typename T>
  void pass(std::map<std::string, T> &items) {
    std::size_t size = count(items.size());
    if constexpr (Reading)
      for (std::string name; size-- > 0; pass(items[name]))
        pass(name);
    else
      for (auto &[name, item] : items)
        passAll(const_cast<std::string &>(name), item);
  }
  template <typename... Each>
  void pass(std::variant<Each...> &value) {
    [[maybe_unused]] std::size_t index = count(value.index()), at = 0;
    if constexpr (Reading)
      ((at++ == index ? void(value.template emplace<Each>()) : void()), ...);
    std::visit([&](auto &held) { pass(held); }, value);
  }
  void passAll(auto &...values) { (pass(values), ...); }

  void resize(auto &items) {
    [[maybe_unused]] std::size_t size = count(items.size());
    if constexpr (Reading)
      items.resize(size);
  }
};

/// Different values of the same types give different bytes.
template <typename... Each>
std::string encode(const Each &...values) {
  Archive<false> archive;
  archive.passAll(const_cast<Each &>(values)...);
  return std::move(archive.bytes);
}

template <typename T>
T decode(std::string bytes) {
  T value{};
  Archive<true>{std::move(bytes)}.pass(value);
  return value;
}

} // namespace tilec::jit
