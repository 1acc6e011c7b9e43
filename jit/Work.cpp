//===- Work.cpp - The arithmetic of one call of an entry ------------------===//
#include "jit/Work.h"

#include "jit/Launches.h"
#include "jit/Samples.h"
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
  Expected<fusion::Planned> planned =
      source.plan(entry, target, {.sample = sample, .spreads = false});
  TILE_TRY(planned);
  TILE_TRY(forEachLaunch(entry.signature, *planned, *call,
                         [&](const manifest::Launch &launch, const core::Call &bound) {
                           return add(planned->kernels[launch.kernel], bound);
                         }));
  return work;
}

} // namespace tilec::jit
