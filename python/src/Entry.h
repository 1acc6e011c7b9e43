//===- Entry.h - A kernel or a func that Python calls ---------------------===//
//
// The first call with each `Call::key` infers its outputs and prepares a plan,
// and later ones only launch. The key is a guess: if the plan refuses a call,
// say because a scalar has changed an output's shape, that call starts afresh.
//
// The GIL guards the tables. Nothing that points into one is kept while the GIL
// is released, or while Python code runs.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "Call.h"

#include <unordered_map>

namespace tilepy {

class Entry {
public:
  /// `module` must outlive it.
  Entry(Module &module, const nb::str &name);
  Entry(const Entry &) = delete;

  nb::object call(nb::handle self, nb::handle positional, nb::handle keywords);
  nb::list tune(const nb::args &positional, const nb::kwargs &keywords);
  nb::object explain(const nb::args &positional, const nb::kwargs &keywords);
  nb::str bench(const nb::args &positional, const nb::kwargs &keywords);
  /// The type and shape of argument `index`. In `examples`, a tensor is such a pair too.
  nb::tuple infer(const nb::list &examples, const nb::dict &definitions, std::size_t index);
  /// As `tile_entry_emit`. An example may have strides, after its shape.
  nb::str emit(const nb::list &examples, const nb::dict &definitions, const char *stage);
  /// Compiles and loads what such a call would, on the device that DLPack calls `place`.
  void compile(const nb::list &examples, const nb::tuple &place);

  Signature signature;
  Module &module;

private:
  struct Output {
    std::size_t index;
    nb::object allocate;
  };
  struct Ready {
    TileEntry *variant;
    std::vector<Output> outputs;
    Owned<TilePlan> plan;
    /// Null if there is no workspace, and `None` if the framework cannot allocate one.
    nb::object allocateWorkspace;
  };

  /// The entry with these compile-time values, which lives as long as this one.
  TileEntry *variantFor(const std::vector<TileSetting> &definitions);
  std::vector<Output> addOutputs(TileEntry *variant, Call &call);
  std::shared_ptr<const Ready> prepare(Call &call);
  static Owned<TileError> launch(const Ready &ready, Call &call);

  std::unordered_map<std::string, Owned<TileEntry>> variants;
  std::unordered_map<std::string, std::shared_ptr<const Ready>> recent;
};

} // namespace tilepy
