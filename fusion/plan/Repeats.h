//===- Repeats.h - Steps that differ only in their tensors ----------------===//
//
// The layers of a model do the same to other tensors, or to other slices of the same
// ones. Only the first is searched for and emitted; the rest take its launches.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/terms/Formula.h"

namespace tilec::fusion {

/// `step`, which was emitted for `model`, made to run `formula`; or nothing, if it cannot.
std::optional<manifest::Step> repeatStep(Pool &pool, manifest::Step step, const Formula &model,
                                         const Formula &formula, int line);

} // namespace tilec::fusion
