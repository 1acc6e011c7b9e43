//===- BoundPlan.h - A plan, worked out for one call ----------------------===//
#pragma once

#include "runtime/core/Code.h"
#include "runtime/core/Frame.h"

namespace tilec::core {

/// A `func` for one device.
struct PlannedFunc {
  manifest::Signature signature;
  manifest::LaunchPlan plan;
  std::vector<std::unique_ptr<KernelCode>> kernels;
};

/// The candidate that a call takes for one step, which may be a snapshot's.
struct Leg {
  const manifest::Candidate *candidate;
  const manifest::Snapshot *snapshot;
  double cost;
};
using Route = std::vector<Leg>;

/// The snapshots that `call` needs and then the steps, each by its cheapest candidate that is not
/// `barred`.
Expected<Route> chooseRoute(const PlannedFunc &func, const Call &call,
                            std::span<const manifest::Candidate *const> barred = {});
/// Why a route that was chosen for another call does not serve this one, as an assumption that
/// fails; nothing if it serves.
std::optional<std::string> findObstacle(const PlannedFunc &func, const Route &route,
                                        const Call &call);

/// Every launch of a route, checked and ready but for its code and its addresses.
class BoundPlan {
public:
  struct Launch : BoundLaunch {
    KernelCode *kernel;
    const manifest::Candidate *candidate;
  };

  static Expected<BoundPlan> make(const PlannedFunc &func, const Route &route, const Call &call);

  /// Calls with equal keys have the same bound plan, and their launches have the same facts.
  static std::vector<std::int64_t> keyOf(const Call &call);
  /// Points the launches at the tensors of `call`, whose key is that of the first call.
  void aim(const Call &call, driver::Address workspace);

  std::vector<Launch> launches;
  std::size_t workspaceBytes = 0;

private:
  /// A view lies `offset` bytes from an argument's start, or from the workspace's if that is -1.
  struct Pointer {
    Tensor *view;
    int argument;
    driver::Address offset;
  };
  std::vector<Pointer> pointers;
};

} // namespace tilec::core
