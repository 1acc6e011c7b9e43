//===- Facts.h - What compiled code may assume of a call ------------------===//
#pragma once

#include "runtime/core/Call.h"
#include "runtime/manifest/Kernel.h"
#include "runtime/manifest/Plan.h"

namespace tilec::core {

/// The most that is true of `call`.
manifest::Facts observeFacts(const Call &call);

/// The first of `facts` that is not true of `call`, in words; nothing if they all hold.
std::optional<std::string> findBrokenFact(const manifest::Facts &facts, const Call &call);

/// Refuses an example that is no tensor of its argument's rank and constant extents.
Status checkExamples(const manifest::Signature &signature, Operands examples);
/// The facts of the fast variant: those of the `examples`, and otherwise row-major and aligned, as
/// far as the extents that are constant, or that the examples show, allow.
manifest::Facts likelyFacts(const manifest::Signature &signature, Operands examples = {});
/// Likewise for each of a plan's `kernels`: what holds of the views in its first launch, where the
/// func's own tensors are so.
std::vector<manifest::Facts> likelyFacts(const manifest::Signature &func,
                                         const manifest::Plan &plan,
                                         std::span<const manifest::Signature *const> kernels,
                                         Operands examples = {});
/// The facts of the general variant, which hold for every call.
manifest::Facts noFacts(const manifest::Signature &signature);

} // namespace tilec::core
