//===- Samples.h - The calls that a plan is made for ----------------------===//
#pragma once

#include "fusion/Fusion.h"
#include "fusion/lower/Body.h"
#include "fusion/terms/Formula.h"

namespace tilec::fusion {

/// Sizes that such a func is often called with, for want of any others.
Sample usualSample(const Body &body);

/// `sample`, with each size that `formula` depends on a little smaller, as others of its class are.
std::vector<Sample> samplesNear(const Pool &pool, const Formula &formula, const Sample &sample);
/// The same, with each of them anything from tiny to huge.
std::vector<Sample> samplesFarFrom(const Pool &pool, const Formula &formula, const Sample &sample);

} // namespace tilec::fusion
