//===- Npz.cpp - NumPy's zip files of .npy files --------------------------===//
//
// A zip file ends with a directory of its members, and a record that says where
// that is. Zip64 puts all ones in a field that is too narrow, and the value
// elsewhere. Offsets below are those of PKWARE's APPNOTE, section 4.3.
//
//===----------------------------------------------------------------------===//
#include "tools/tilec/Npz.h"

#include "runtime/core/Message.h"
#include "tools/tilec/Npy.h"

#include <algorithm>
#include <cstring>

#define ZLIB_CONST
#include <zlib.h>

namespace tilec::cli {
namespace {

using core::concat;
using core::wrongArgument;
using std::uint16_t, std::uint32_t, std::uint64_t;

constexpr std::string_view localMark = "PK\3\4", centralMark = "PK\1\2", endMark = "PK\5\6",
                           end64Mark = "PK\6\6", locatorMark = "PK\6\7", suffix = ".npy";
constexpr uint64_t localBytes = 30, centralBytes = 46, endBytes = 22, end64Bytes = 56,
                   locatorBytes = 20;
constexpr uint16_t stored = 0, deflated = 8, zip64Tag = 1, zip64Version = 45;
constexpr uint16_t encryptedFlag = 1, utf8Flag = 1 << 11;
constexpr uint32_t wide = ~0U;

struct Member {
  uint16_t flags, method;
  uint32_t checksum;
  uint64_t size, packedSize, offset;
};

Error damaged() { return wrongArgument("it is a damaged zip file, or it stops short"); }

/// Zero if `bytes` is too short.
template <typename Field>
Field fieldAt(std::string_view bytes, uint64_t offset) {
  Field field = 0;
  if (offset + sizeof field <= bytes.size())
    std::memcpy(&field, &bytes[offset], sizeof field);
  return field;
}

template <typename... Fields>
std::string pack(Fields... fields) {
  return (std::string(reinterpret_cast<const char *>(&fields), sizeof fields) + ...);
}

uint64_t sizeOf(std::istream &file) { return file.seekg(0, std::ios::end).tellg(); }

/// Empty if the file does not hold all of it.
std::string readAt(std::istream &file, uint64_t offset, uint64_t count) {
  if (uint64_t size = sizeOf(file); !file || offset > size || count > size - offset)
    return "";
  std::string bytes(count, '\0');
  file.seekg(std::streamoff(offset)).read(bytes.data(), std::streamsize(count));
  return file ? bytes : "";
}

uint32_t checksumOf(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef *>(bytes.data()), bytes.size());
}

void widen(Member &member, std::string_view extra) {
  for (uint64_t at = 0; at < extra.size(); at += 4 + fieldAt<uint16_t>(extra, at + 2))
    if (uint64_t next = at + 4; fieldAt<uint16_t>(extra, at) == zip64Tag)
      for (uint64_t *field : {&member.size, &member.packedSize, &member.offset})
        if (*field == wide)
          *field = fieldAt<uint64_t>(extra, std::exchange(next, next + 8));
}

Expected<std::map<std::string, Member>> readDirectory(std::istream &file) {
  // A comment of up to 64 KB may follow the last record.
  uint64_t size = sizeOf(file), reach = std::min(size, locatorBytes + endBytes + UINT16_MAX);
  std::string tail = readAt(file, size - reach, reach);
  uint64_t end = tail.size() < endBytes ? tail.npos : tail.rfind(endMark, tail.size() - endBytes);
  if (end == tail.npos)
    return damaged();
  uint64_t length = fieldAt<uint32_t>(tail, end + 12), start = fieldAt<uint32_t>(tail, end + 16);
  if (end >= locatorBytes && tail.compare(end - locatorBytes, 4, locatorMark) == 0) {
    std::string record = readAt(file, fieldAt<uint64_t>(tail, end - locatorBytes + 8), end64Bytes);
    if (!record.starts_with(end64Mark))
      return damaged();
    length = fieldAt<uint64_t>(record, 40);
    start = fieldAt<uint64_t>(record, 48);
  }
  std::string directory = readAt(file, start, length);
  if (directory.size() != length)
    return damaged();

  std::map<std::string, Member> members;
  bool hasTensors = false;
  for (std::string_view rest = directory; !rest.empty();) {
    uint64_t nameBytes = fieldAt<uint16_t>(rest, 28), extraBytes = fieldAt<uint16_t>(rest, 30);
    uint64_t whole = centralBytes + nameBytes + extraBytes + fieldAt<uint16_t>(rest, 32);
    if (!rest.starts_with(centralMark) || whole > rest.size())
      return damaged();
    Member member{fieldAt<uint16_t>(rest, 8),  fieldAt<uint16_t>(rest, 10),
                  fieldAt<uint32_t>(rest, 16), fieldAt<uint32_t>(rest, 24),
                  fieldAt<uint32_t>(rest, 20), fieldAt<uint32_t>(rest, 42)};
    widen(member, rest.substr(centralBytes + nameBytes, extraBytes));
    std::string_view name = rest.substr(centralBytes, nameBytes);
    if (name.ends_with(suffix)) {
      name.remove_suffix(suffix.size());
      hasTensors = true;
    }
    members[std::string(name)] = member;
    rest.remove_prefix(whole);
  }
  if (!hasTensors && !members.empty())
    return wrongArgument("it is a zip file, but none of its members is a .npy file");
  return members;
}

/// It grows with what comes out, so a false `size` costs no memory.
std::string unpack(std::string_view packed, uint64_t size) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
    throw std::bad_alloc();
  std::string bytes, block(1 << 16, '\0');
  for (int status = Z_OK; status == Z_OK && bytes.size() <= size;) {
    stream.next_in = reinterpret_cast<const Bytef *>(packed.data()) + stream.total_in;
    stream.avail_in = std::min<uint64_t>(packed.size() - stream.total_in, block.size());
    stream.next_out = reinterpret_cast<Bytef *>(block.data());
    stream.avail_out = block.size();
    status = inflate(&stream, Z_NO_FLUSH);
    bytes.append(block, 0, block.size() - stream.avail_out);
  }
  inflateEnd(&stream);
  return bytes;
}

} // namespace

Expected<std::vector<std::string>> namesInNpz(std::istream &file) {
  auto members = readDirectory(file);
  TILE_TRY(members);
  std::vector<std::string> names;
  for (const auto &[name, member] : *members)
    names.push_back(name);
  return names;
}

Expected<Array> readNpz(std::istream &file, const std::string &name) {
  auto members = readDirectory(file);
  TILE_TRY(members);
  if (!members->contains(name))
    return wrongArgument("it has no tensor `", name, "`");
  const Member &member = members->at(name);
  if (member.flags & encryptedFlag || (member.method != stored && member.method != deflated))
    return wrongArgument("`", name, "` is encrypted, or packed as neither `numpy.savez` nor ",
                         "`numpy.savez_compressed` packs it");
  std::string local = readAt(file, member.offset, localBytes);
  if (!local.starts_with(localMark))
    return damaged();
  std::string bytes = readAt(file,
                             member.offset + localBytes + fieldAt<uint16_t>(local, 26) +
                                 fieldAt<uint16_t>(local, 28),
                             member.packedSize);
  if (member.method == deflated)
    bytes = unpack(bytes, member.size);
  if (bytes.size() != member.size || checksumOf(bytes) != member.checksum)
    return wrongArgument("`", name, "` is damaged: it does not match its size and checksum");
  Expected<Array> array = parseNpy(std::move(bytes));
  return array ? std::move(array) : wrongArgument("in `", name, "`, ", array.error().message);
}

// Always as zip64, so that large files take the path that small ones test.
Expected<std::string> formatNpz(NamedArrays arrays) {
  constexpr uint16_t none = 0, firstOfJanuary1980 = 1 << 5 | 1;
  std::string file, directory;
  for (auto &[key, array] : arrays) {
    std::string name = concat(key, suffix), bytes = formatNpy(std::move(array));
    if (name.size() > UINT16_MAX)
      return wrongArgument("the name of a tensor is too long");
    uint64_t size = bytes.size(), offset = file.size();
    std::string common = pack(zip64Version, utf8Flag, stored, none, firstOfJanuary1980,
                              checksumOf(bytes), wide, wide, uint16_t(name.size()));
    file += concat(localMark, common, pack(uint16_t(20)), name,
                   pack(zip64Tag, uint16_t(16), size, size));
    file += bytes;
    directory += concat(centralMark, pack(zip64Version), common,
                        pack(uint16_t(28), none, none, none, uint32_t(0), wide), name,
                        pack(zip64Tag, uint16_t(24), size, size, offset));
  }
  uint64_t count = arrays.size(), start = file.size(), length = directory.size();
  file += concat(
      directory, end64Mark,
      pack(end64Bytes - 12, zip64Version, zip64Version, uint64_t(0), count, count, length, start),
      locatorMark, pack(uint32_t(0), start + length, uint32_t(1)), endMark,
      pack(uint32_t(0), wide, wide, wide, none));
  return file;
}

} // namespace tilec::cli
