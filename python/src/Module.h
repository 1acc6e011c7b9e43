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
  /// Takes an `Origin` of `_origin.py`.
  explicit Module(const nb::object &origin);
  /// As `tile_module_derive`. Each of its messages goes through `reword`.
  Module(const Module &base, const nb::dict &options, nb::object reword);

  /// Calls `work`, which may compile, by `withoutGil`. Then issues its warnings, and its error.
  void run(const auto &work) {
    Owned<TileError> error = withoutGil(work);
    issueWarnings();
    raise(error);
  }
  /// Unless `error` is null. Its message gets the lines of the Python file that holds the source.
  void raise(const Owned<TileError> &error) const;

  Target &targetFor(Place place);
  TileModule *get() const { return handle.get(); }
  nb::list entryNames() const;
  /// The stage "imports", which is empty for a compiled module.
  nb::bytes imports() const;

  const nb::object origin;

private:
  void open(const nb::dict &given, const auto &create);
  void issueWarnings();
  nb::object locate(std::string_view message) const;

  std::mutex mutex; ///< For `warnings`, which the compiler's threads add to.
  std::vector<std::string> warnings;
  nb::object reword; ///< Null unless it is derived.
  std::string hostName;
  Target host;
  std::map<int, Target> gpus;
  Owned<TileModule> handle;
};

} // namespace tilepy
