//===- Hazards.h - Stores what inlining would read too late ---------------===//
#pragma once

#include "fusion/partition/Materialiser.h"

namespace tilec::fusion {

/// Says whether it materialised anything, after which there may be new hazards.
bool materialiseHazards(Body &body, Materialiser &materialiser);

} // namespace tilec::fusion
