//===- DriverOutput.h - Catches what the driver prints for a kernel -------===//
#pragma once

#include "support/Expected.h"

#include <functional>

namespace tilec::cuda {

/// Passes to `core::showPrinted` all that reaches standard output during `work`. The driver writes
/// there when a kernel that has printed is waited for, and offers no other way.
Status catchOutput(const std::function<Status()> &work);

} // namespace tilec::cuda
