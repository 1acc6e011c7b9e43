//===- Module.h - An open file, its warnings, and where it runs -----------===//
#pragma once

#include "Framework.h"
#include "Gil.h"

#include <map>
#include <mutex>
#include <vector>

namespace tilepy {

struct Target {
  Owned<TileDevice> device;
  Owned<TileStream> stream; ///< For frameworks without a current one; made when first needed.
};

class Module {
public:
  /// Reads the file `name` if `source` is `None`. `options` has every key of `tile.load`.
  Module(const nb::bytes &name, nb::handle source, const nb::dict &options);
  /// As `tile_module_derive`.
  Module(const Module &base, const nb::dict &options);

  /// Calls `work`, which may compile, by `withoutGil`. Then issues its warnings, and its error.
  void run(const auto &work) {
    Owned<TileError> error = withoutGil(work);
    issueWarnings();
    check(error.release());
  }

  Target &targetFor(Place place);
  TileModule *get() const { return handle.get(); }
  nb::list entryNames() const;

private:
  void open(const nb::dict &given, const auto &create);
  void issueWarnings();

  std::mutex mutex; ///< For `warnings`, which the compiler's threads add to.
  std::vector<std::string> warnings;
  std::string hostName;
  Target host;
  std::map<int, Target> gpus;
  Owned<TileModule> handle;
};

} // namespace tilepy
