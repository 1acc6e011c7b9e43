//===- Overlap.h - Whether views share memory -----------------------------===//
#pragma once

#include "runtime/core/Call.h"

namespace tilec::core {

/// The question is NP-complete, so the search gives up on strides that no real layout has.
enum class Sharing { No, Yes, Unknown };

/// Whether a byte belongs to an element of each.
Sharing sharing(const Tensor &a, const Tensor &b);
/// Whether two elements lie at one address.
Sharing sharingWithItself(const Tensor &tensor);

/// Whether `tensor`, a read-only argument of `call`, may share an element with a written one.
bool mayBeOverwritten(const Tensor &tensor, const Call &call);

/// Refuses sharing that would leave a written tensor's values unspecified, unless it is ruled out.
/// Otherwise says whether every written tensor is apart from the other arguments.
Expected<bool> checkOverlap(const manifest::Signature &signature,
                            std::span<const BoundArgument> arguments);

} // namespace tilec::core
