//===- LikelyFacts.h - What a fast variant assumes ahead of time ----------===//
#pragma once

#include "manifest/LaunchPlan.h"
#include "runtime/core/Facts.h"

namespace tilec::core {

/// Refuses an example that is no tensor of its argument's rank and constant extents.
Status checkExamples(const manifest::Signature &signature, Operands examples);
/// What stands for a size that no example shows. It spans whole vectors, and so do its halves.
constexpr std::int64_t likelySize = std::int64_t{64} * 67;
std::vector<std::int64_t> likelyDimensions(const manifest::Signature &signature, Operands examples);
/// The facts of the fast variant: those of the `examples`, and otherwise row-major and aligned, as
/// far as the extents that are constant, or that the examples show, allow.
manifest::Facts likelyFacts(const manifest::Signature &signature, Operands examples = {});
/// Likewise for each of a plan's `kernels`: what holds of the views in its first launch, where the
/// func's own tensors are so.
std::vector<manifest::Facts> likelyFacts(const manifest::Signature &func,
                                         const manifest::LaunchPlan &plan,
                                         std::span<const manifest::Signature *const> kernels,
                                         Operands examples = {});

} // namespace tilec::core
