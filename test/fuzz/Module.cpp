//===- Module.cpp - Any bytes as a .ptx module ----------------------------===//
#include "manifest/Manifest.h"
#include "runtime/core/Facts.h"
#include "runtime/core/Frame.h"

using namespace tilec;

/// Makes the views of every launch in every candidate.
static void bindPlan(const manifest::Entry &entry, const core::Call &call) {
  core::Frame frame(entry.signature, call, entry.plan.temporaries);
  for (std::size_t i = entry.signature.arguments.size(); i < frame.tensors.size(); ++i) {
    if (!frame.describeTemporary(int(i)))
      return;
    frame.tensors[i].data = (i + 1) << 40;
  }
  std::vector<manifest::Step> steps = entry.plan.steps;
  for (const manifest::Snapshot &snapshot : entry.plan.snapshots)
    steps.push_back(snapshot.step);
  for (const manifest::Step &step : steps)
    for (const manifest::Candidate &candidate : step)
      for (const manifest::Launch &launch : candidate.launches) {
        frame.valueOf(candidate.cost);
        const manifest::PlannedKernel &kernel = entry.kernels[launch.kernel];
        if (Expected<core::BoundLaunch> bound = frame.bind(launch, kernel.signature))
          for (const manifest::Kernel &variant : kernel.variants)
            core::findBrokenFact(variant.facts, bound->call);
      }
}

/// Does what a launch does with a manifest, for tensors whose every extent is 4.
static void bindArguments(const manifest::Entry &entry) {
  std::vector<core::Operand> operands;
  for (const manifest::Argument &argument : entry.signature.arguments) {
    std::vector<std::int64_t> shape(argument.shape.size(), 4), strides;
    for (std::size_t axis = shape.size(); axis-- > 0;)
      strides.push_back(std::int64_t{1} << 2 * axis % 32);
    if (argument.isTensor && !argument.absent)
      operands.emplace_back(
          core::Tensor{(operands.size() + 1) << 40, argument.type, shape, strides});
    else
      operands.push_back(argument.isTensor ? core::Operand() : core::Operand(std::int64_t{1}));
  }
  for (std::size_t i = 0; i < operands.size(); ++i)
    (void)core::inferShape(entry.signature, operands, i);
  Expected<core::Call> call = core::bind(entry.signature, operands);
  if (!call)
    return;
  if (isFunc(entry.signature))
    return bindPlan(entry, *call);
  for (const manifest::Kernel &variant : entry.variants)
    core::findBrokenFact(variant.facts, *call);
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, std::size_t size) {
  Expected<std::vector<manifest::Module>> modules = manifest::readModules({data, size});
  for (const manifest::Module &module : modules ? *modules : std::vector<manifest::Module>())
    for (const manifest::Entry &entry : module.manifest.entries) {
      bindArguments(entry);
      for (const manifest::Kernel *variant : entry.allVariants())
        module.ptxOf(*variant);
    }
  return 0;
}
