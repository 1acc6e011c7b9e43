//===- Call.h - One call's Python arguments, as values of tile.h ----------===//
#pragma once

#include "Module.h"

#include <optional>

namespace tilepy {

struct Signature {
  std::string name;
  std::vector<TileArgumentInfo> arguments;
};

/// The bytes that tell one set of compile-time values from another.
std::string keyOf(const std::vector<TileSetting> &definitions);

/// It borrows the arguments, so it must not outlive the Python call.
class Call {
public:
  /// `keywords` may be null. Those that name no argument become `definitions`.
  Call(Module &module, const Signature &signature, nb::handle positional, nb::handle keywords);
  Call(const Call &) = delete;

  /// Calls with one key can nearly always share a plan and the shapes of their new tensors. It
  /// leaves out the values of scalars, such as a seed that changes with every call.
  std::string key() const;

  bool lacksOutput(std::size_t index) const;
  /// A function that gives a new tensor on the call's device, or `None`.
  nb::object allocator(TileType type, const std::vector<std::int64_t> &shape,
                       bool isResult = false) const;
  void addOutput(std::size_t index, nb::object tensor);
  void dropAddedOutputs();
  /// Keeps `tensor` until the call ends, and gives its address.
  void *addWorkspace(nb::object tensor);
  /// `None`, the only `out` tensor, or a tuple of them.
  nb::object outputs() const;

  /// These two tell PyTorch's autograd of a launch. The first refuses what it could not record.
  /// If it can give autograd a gradient, it makes the whole call, and gives the outputs.
  nb::object beforeWriting(nb::handle entry, nb::handle positional, nb::handle keywords);
  void afterWriting() const;

  /// Waits for what the framework has queued on its current stream.
  void waitForFramework() const;

  /// Set if an argument has no values yet. That framework then makes the call, and nothing else
  /// here may be used.
  const Framework *tracer = nullptr;
  std::vector<TileSetting> definitions;
  std::vector<TileValue> values;
  TileDevice *device = nullptr;
  CUstream_st *stream = nullptr;
  /// Set if the framework knows nothing of `stream`, so that the call must wait for it.
  TileStream *ownStream = nullptr;

private:
  struct Slot {
    nb::object object; ///< Null if it is left out.
    View view;
    bool added = false;
    std::optional<Storage> storage; ///< Of a tensor of PyTorch's that the caller passed.
  };

  void bind(nb::handle positional, nb::handle keywords);
  void findTracer();
  void chooseTarget(Module &module);
  void read(std::size_t index);
  void readTensor(std::size_t index);
  void admit(std::size_t index);
  void exporting(std::size_t index, const auto &work) const;
  const Framework &frameworkOf(std::size_t index) const;
  bool isTensor(std::size_t index) const;
  bool isWritten(std::size_t index) const;

  const Signature &signature;
  std::vector<Slot> slots;
  Slot workspace;
  /// The first tensor, or `None`. It decides the framework, the device and the stream.
  nb::handle first = Py_None;
  const Framework *framework = nullptr;
  Place place;
  nb::object recordWrites; ///< Null or `None`, unless a gradient may be asked for.
};

} // namespace tilepy
