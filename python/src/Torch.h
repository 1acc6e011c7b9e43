//===- Torch.h - What DLPack does not say of PyTorch's tensors ------------===//
#pragma once

#include "Handles.h"

namespace tilepy {

/// The bytes that a tensor's storage holds now, which may be fewer than when it was made.
struct Storage {
  std::uintptr_t start = 0;
  std::size_t bytes = 0;

  bool holds(const TileTensor &tensor) const;
};

/// Recognises an ordinary call by PyTorch's own C functions, and leaves the decision on any other
/// to `_torch_tensors.py` and `_torch_autograd.py`.
class Torch {
public:
  /// It lives until the process ends.
  static const Torch &get();

  void refuseIfTraced(const std::string &entry) const;
  /// Refuses `tensor` unless its memory holds its values, or replaces it by a copy whose does.
  Storage admit(const TileArgumentInfo &argument, nb::object &tensor) const;
  /// The same by `_torch_tensors.py` alone, which also knows the kinds that DLPack refuses.
  nb::object examine(const TileArgumentInfo &argument, nb::handle tensor) const;
  /// Whether autograd, in either mode, may need to hear of a call on `tensor`.
  bool mayBeDifferentiated(nb::handle tensor) const;
  /// Refuses what autograd could not record. Gives a pair: the outputs, if it has made the call;
  /// and a function to call on the written tensors after the launch. Either may be `None`.
  nb::object prepareAutograd(nb::handle entry, nb::handle positional, nb::handle keywords) const;
  /// Makes a backward pass that needs their earlier values raise.
  void incrementVersions(const nb::list &tensors) const;

private:
  Torch();
  Storage storageOf(nb::handle tensor) const;

  nb::object tensorType, parameterType, isNeg, untypedStorage, storageBytes, storageStart;
  nb::object countDispatchModes, hasFunctionMode, isTracing, hasTransforms, isGradEnabled;
  nb::object increment, forwardAd, currentLevel, requiresGrad, tensors, autograd;
};

} // namespace tilepy
