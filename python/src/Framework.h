//===- Framework.h - Reads any framework's tensors, by DLPack -------------===//
#pragma once

#include "Torch.h"

namespace tilepy {

struct ExchangeTable;

struct View {
  TileTensor tensor{};
  nb::object capsule; ///< What keeps `tensor` valid, if the Python object does not.
  bool readOnly = false;
};

/// Where a tensor lies, in DLPack's terms.
struct Place {
  int type = 0, index = 0;

  bool isHost() const { return type == 1 || type == 3; } ///< Plain, or pinned.
  bool isGpu() const { return type == 2 || type == 13; } ///< Plain, or managed.
};

/// The C++ side of a class in `_frameworks.py`. Where that has DLPack's table of C functions,
/// reading a tensor and finding the stream run no Python code.
class Framework {
public:
  explicit Framework(nb::handle python);
  /// Null if `object` is not a tensor. The result lives until the process ends.
  static const Framework *of(nb::handle object);
  /// For a call without tensors.
  static const Framework &numpy();

  Place placeOf(nb::handle tensor) const;
  CUstream_st *currentStream(Place place) const;
  /// Makes `stream` wait for the tensor, if it is on a GPU and the stream is not the current one.
  void read(nb::handle tensor, Place place, CUstream_st *stream, View &view) const;
  /// A function that gives a new tensor beside `like`, or `None`. Its order in memory may follow
  /// that of a list of tensors.
  nb::object allocator(nb::handle like, nb::handle type, nb::handle shape,
                       nb::handle follows) const;

  const nb::handle python;
  const bool hasCurrentStream, isTracer;
  const Torch *const torch; ///< Null for the others.

private:
  const ExchangeTable *exchange = nullptr;
};

} // namespace tilepy
