//===- Launches.cpp - What a call of a func would launch ------------------===//
#include "jit/Launches.h"

#include "runtime/core/BoundPlan.h"

namespace tilec::jit {

Status
forEachLaunch(const manifest::Signature &func, const fusion::Planned &planned,
              const core::Call &call,
              llvm::function_ref<Status(const manifest::Launch &, const core::Call &)> visit) {
  core::PlannedFunc unbuilt{func, planned.plan};
  Expected<core::Route> route = core::chooseRoute(unbuilt, call);
  TILE_TRY(route);
  core::Frame frame(func, call, planned.plan.temporaries);
  // Temporaries need addresses that are apart from each other and from every argument.
  driver::Address unused = driver::Address{1} << 62;
  for (const core::Leg &leg : *route)
    for (const manifest::Launch &launch : leg.candidate->launches) {
      for (const manifest::Operand &operand : launch.operands) {
        const auto *view = std::get_if<manifest::View>(&operand);
        if (!view || view->tensor < std::ssize(func.arguments) || frame.tensors[view->tensor].data)
          continue;
        Expected<std::size_t> bytes = frame.describeTemporary(view->tensor);
        TILE_TRY(bytes);
        frame.tensors[view->tensor].data = unused;
        unused += llvm::alignTo(*bytes, sm::lineBytes);
      }
      Expected<core::BoundLaunch> bound =
          frame.bind(launch, planned.kernels[launch.kernel].signature);
      TILE_TRY(bound);
      TILE_TRY(visit(launch, bound->call));
    }
  return {};
}

} // namespace tilec::jit
