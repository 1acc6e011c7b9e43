//===- Hazards.h - Keeps what inlining would read too late ----------------===//
#pragma once

#include "fusion/partition/Cuts.h"

namespace tilec::fusion {

/// Says whether it kept anything, after which there may be new hazards.
bool keepHazards(Body &body, Cuts &cuts);

} // namespace tilec::fusion
