//===- Work.cpp - The arithmetic of one call of an entry ------------------===//
#include "jit/Work.h"

#include "jit/Samples.h"
#include "runtime/core/BoundPlan.h"
#include "runtime/core/Facts.h"

namespace tilec::jit {

Expected<report::Work> workOf(Source &source, const tile::EntryModule &entry,
                              core::Operands operands, const sm::Target &target) {
  report::Work work;
  auto add = [&](const tile::EntryModule &kernel, const core::Call &call) -> Status {
    if (call.programs == 0)
      return {};
    std::vector<std::uint64_t> arguments;
    arguments.reserve(call.arguments.size() + call.dimensions.size());
    for (const core::BoundArgument &argument : call.arguments)
      arguments.push_back(argument.bits);
    llvm::append_range(arguments, call.dimensions);
    return source.countWork(kernel, core::observeFacts(call), target, arguments, call.grid, work);
  };
  Expected<core::Call> call = core::bind(entry.signature, operands);
  TILE_TRY(call);
  if (!entry.func()) {
    TILE_TRY(add(entry, *call));
    return work;
  }

  fusion::Sample sample = sizeClassOf(entry.signature, sizeArgumentsOf(entry.func()), *call);
  Expected<fusion::Planned> planned = source.plan(entry, target, sample, /*describes=*/false);
  TILE_TRY(planned);
  core::PlannedFunc func{entry.signature, planned->plan};
  Expected<core::Route> route = core::chooseRoute(func, *call);
  TILE_TRY(route);
  core::Frame frame(func.signature, *call, func.plan.temporaries);
  // Temporaries need addresses that are apart from each other and from every argument.
  driver::Address unused = driver::Address{1} << 62;
  for (const core::Leg &leg : *route)
    for (const manifest::Launch &launch : leg.candidate->launches) {
      for (const manifest::Operand &operand : launch.operands) {
        const auto *view = std::get_if<manifest::View>(&operand);
        if (!view || view->tensor < std::ssize(func.signature.arguments) ||
            frame.tensors[view->tensor].data)
          continue;
        Expected<std::size_t> bytes = frame.describeTemporary(view->tensor);
        TILE_TRY(bytes);
        frame.tensors[view->tensor].data = unused;
        unused += llvm::alignTo(*bytes, sm::lineBytes);
      }
      const tile::EntryModule &kernel = planned->kernels[launch.kernel];
      Expected<core::BoundLaunch> bound = frame.bind(launch, kernel.signature);
      TILE_TRY(bound);
      TILE_TRY(add(kernel, bound->call));
    }
  return work;
}

} // namespace tilec::jit
