//===- Store.h - A folder of entries that may be lost at any time ---------===//
//
// An entry is the file `FOLDER/d/DIGEST`, where `d` is the digest's first digit.
// It holds a line with a checksum of its name and contents, and the contents.
// It is written under another name and then renamed, and nothing is locked, so
// a process may die anywhere. Whatever fails is a miss, or is not kept.
//
//===----------------------------------------------------------------------===//
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tilec::jit {

/// 32 hexadecimal digits, which no other bytes are known to give.
std::string digestOf(std::string_view bytes);

/// Any thread, of any process, may call any method.
class Store {
public:
  /// The folder `name` of the user's cache, as the environment now places and bounds that.
  explicit Store(std::string_view name);
  /// For what only this build of the compiler may read: its keys include the build's identity.
  static Store forCode();

  std::optional<std::string> find(std::string_view key) const;
  void keep(std::string_view key, std::string_view contents) const;

private:
  std::string folder; ///< Empty if the cache is off.
  std::string build;
  std::uint64_t shardBytes;
};

} // namespace tilec::jit
