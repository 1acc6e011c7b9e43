//===- Store.cpp - A folder of entries that may be lost at any time -------===//
#include "jit/Store.h"

#include "runtime/core/Message.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

#include <algorithm>
#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tilec::jit {
namespace {

using core::concat;

constexpr std::size_t digestSize = 32;
/// Each has an equal share of the limit, so that a write need only look at its own.
constexpr std::uint64_t shards = 16;
constexpr std::uint64_t defaultMegabytes = 256, blockBytes = 4096;

std::string cacheFolder() {
  if (const char *own = secure_getenv("TILE_CACHE_DIR"))
    return own;
  for (auto [name, below] : {std::pair("XDG_CACHE_HOME", "/tile"), {"HOME", "/.cache/tile"}})
    if (const char *folder = secure_getenv(name); folder && folder[0] == '/')
      return concat(folder, below);
  return "";
}

std::uint64_t cacheBytes() {
  std::uint32_t megabytes = 0;
  const char *text = secure_getenv("TILE_CACHE_MB");
  return (text && llvm::to_integer(text, megabytes, 10) ? megabytes : defaultMegabytes) << 20;
}

/// The linker's hash of the file that holds this function, or nothing if it has none.
std::string findBuildId() {
  std::string id;
  auto visit = [](dl_phdr_info *file, std::size_t, void *result) {
    llvm::ArrayRef segments(file->dlpi_phdr, file->dlpi_phnum);
    auto holdsThis = [&](const ElfW(Phdr) & each) {
      auto offset = reinterpret_cast<ElfW(Addr)>(&findBuildId) - file->dlpi_addr;
      return each.p_type == PT_LOAD && offset - each.p_vaddr < each.p_memsz;
    };
    if (llvm::none_of(segments, holdsThis))
      return 0;
    for (const ElfW(Phdr) &segment : segments) {
      ElfW(Addr) at = file->dlpi_addr + segment.p_vaddr, end = at + segment.p_memsz;
      while (segment.p_type == PT_NOTE && at < end) {
        const auto *note = reinterpret_cast<const ElfW(Nhdr) *>(at);
        ElfW(Addr) data = llvm::alignTo(at + sizeof(*note) + note->n_namesz, segment.p_align);
        if (note->n_type == NT_GNU_BUILD_ID)
          static_cast<std::string *>(result)->assign(reinterpret_cast<const char *>(data),
                                                     note->n_descsz);
        at = llvm::alignTo(data + note->n_descsz, segment.p_align);
      }
    }
    return 1;
  };
  dl_iterate_phdr(visit, &id);
  return id;
}

bool isPrivate(const struct stat &status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

bool isPrivateFolder(const std::string &path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && isPrivate(status);
}

/// Makes `path`, and the folders above it, for their owner alone.
void makeFolders(const std::string &path) {
  std::size_t slash = path.rfind('/');
  if (mkdir(path.c_str(), S_IRWXU) == 0 || errno != ENOENT || slash == 0 ||
      slash == std::string::npos)
    return;
  makeFolders(path.substr(0, slash));
  mkdir(path.c_str(), S_IRWXU);
}

/// Removes the files that were used longest ago, until the rest take at most `bytes`. What a dead
/// process left half written goes the same way.
void trim(const std::string &shard, std::uint64_t bytes) {
  std::unique_ptr<DIR, int (*)(DIR *)> folder(opendir(shard.c_str()), closedir);
  if (!folder)
    return;
  std::vector<std::tuple<time_t, long, std::uint64_t, std::string>> files;
  while (const dirent *each = readdir(folder.get()))
    if (struct stat status{};
        fstatat(dirfd(folder.get()), each->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        !S_ISDIR(status.st_mode))
      files.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size,
                         each->d_name);
  std::ranges::sort(files, std::greater());
  std::uint64_t total = 0;
  for (const auto &[seconds, nanoseconds, size, name] : files)
    if (total += llvm::alignTo(size + 1, blockBytes); total > bytes)
      unlinkat(dirfd(folder.get()), name.c_str(), 0);
}

/// Writing past this would end the process with a signal.
std::uint64_t largestFile() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : 0;
}

} // namespace

std::string digestOf(std::string_view bytes) {
  return llvm::toHex(llvm::BLAKE3::hash<digestSize / 2>(llvm::arrayRefFromStringRef(bytes)),
                     /*LowerCase=*/true);
}

Store::Store(std::string_view name) : folder(cacheFolder()), shardBytes(cacheBytes() / shards) {
  folder = folder.empty() || shardBytes == 0 ? "" : concat(folder, "/", name);
}

Store Store::forCode() {
  Store store("code");
  store.build = findBuildId();
  if (store.build.empty())
    store.folder.clear();
  return store;
}

std::optional<std::string> Store::find(std::string_view key) const {
  if (!isPrivateFolder(folder))
    return std::nullopt;
  std::string name = digestOf(concat(build, key));
  int file = open(concat(folder, "/", name.substr(0, 1), "/", name).c_str(),
                  O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0)
    return std::nullopt;
  llvm::scope_exit closing([&] { close(file); });
  struct stat status{};
  if (fstat(file, &status) != 0 || !isPrivate(status) || std::uint64_t(status.st_size) > shardBytes)
    return std::nullopt;
  std::string bytes(status.st_size, '\0');
  if (read(file, bytes.data(), bytes.size()) != status.st_size || bytes.size() <= digestSize)
    return std::nullopt;
  std::string contents = bytes.substr(digestSize + 1);
  if (!bytes.starts_with(digestOf(name + contents)))
    return std::nullopt;
  futimens(file, nullptr);
  return contents;
}

void Store::keep(std::string_view key, std::string_view contents) const {
  if (folder.empty())
    return;
  std::string name = digestOf(concat(build, key)), shard = concat(folder, "/", name.substr(0, 1));
  std::string bytes = concat(digestOf(concat(name, contents)), "\n", contents);
  makeFolders(folder);
  if (bytes.size() >= std::min(shardBytes, largestFile()) || !isPrivateFolder(folder))
    return;
  makeFolders(shard);
  std::string path = concat(shard, "/", name), temporary = path + ".XXXXXX";
  int file = isPrivateFolder(shard) ? mkostemp(temporary.data(), O_CLOEXEC) : -1;
  if (file < 0)
    return;
  bool written = write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  if (close(file) != 0 || !written || rename(temporary.c_str(), path.c_str()) != 0)
    unlink(temporary.c_str());
  trim(shard, shardBytes);
}

} // namespace tilec::jit
