//===- TuningKeys.h - The names under which winners are kept --------------===//
#pragma once

#include "jit/JustInTime.h"

namespace tilec::jit {

/// For one request. Winners outlast a release, so no release may spell these differently.
class TuningKeys {
public:
  TuningKeys(const Source &source, const Request &request, const Instantiated &entry);

  /// Each extent is rounded up to a power of two.
  std::string ofClass(core::Device &device, const core::Call &call) const;
  std::string ofSizes(core::Device &device, const core::Call &call) const;
  /// For the calls of a func that share a plan.
  std::string ofPlan(core::Device &device, const core::Call &call) const;
  /// Something is kept under this one if it is under any `ofPlan`, for whatever GPU.
  std::string ofAnyPlan() const { return program + "has schedules\n"; }

private:
  std::string program;
  manifest::Signature signature;
  std::vector<int> sizeArguments;
};

} // namespace tilec::jit
