//===- Consistency.h - Whether a manifest can be used as it is ------------===//
#pragma once

#include "manifest/Manifest.h"

namespace tilec::manifest {

/// Checks every index and count that the launcher uses without looking.
Status checkConsistency(const Manifest &manifest);

} // namespace tilec::manifest
