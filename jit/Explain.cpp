//===- Explain.cpp - What `tilec explain` says of one entry ---------------===//
#include "jit/Explain.h"

namespace tilec::jit {
namespace {

/// The signature of a derived kernel, with its tensors named as the func names them.
manifest::Signature namedAsIn(const manifest::Signature &func, const manifest::Launch &launch,
                              manifest::Signature kernel) {
  for (auto [argument, operand] : llvm::zip(kernel.arguments, launch.operands))
    if (const auto *view = std::get_if<manifest::View>(&operand))
      argument.name =
          view->tensor < std::ssize(func.arguments) ? func.arguments[view->tensor].name : "";
  return kernel;
}

/// Each slow path comes once, where it first came, with all the kernels that take it.
Status addKernel(report::Entry &entry, Source &source, const tile::EntryModule &kernel,
                 const manifest::Facts &facts, const sm::Target &target,
                 const manifest::Signature *derived, bool withPtx) {
  std::vector<report::SlowPath> paths;
  Expected<report::Kernel> found = source.explain(kernel, facts, target, derived, paths);
  TILE_TRY(found);
  for (const report::SlowPath &path : paths) {
    auto known = std::ranges::find(entry.slowPaths, path.text, &report::SlowPath::text);
    if (known == entry.slowPaths.end())
      known = entry.slowPaths.insert(known, path);
    if (!llvm::is_contained(known->kernels, found->name))
      known->kernels.push_back(found->name);
  }
  if (withPtx) {
    auto compiled = source.compile(kernel, facts, "explained", target);
    TILE_TRY(compiled);
    Expected<std::string> preamble = source.preamble(target, compiled->kernel.cluster > 1);
    TILE_TRY(preamble);
    found->ptx = *preamble + compiled->ptx;
  }
  entry.kernels.push_back(std::move(*found));
  return {};
}

} // namespace

Expected<report::Entry> explain(Source &source, const tile::EntryModule &kernel,
                                const manifest::Facts &facts, const sm::Target &target,
                                bool withPtx) {
  report::Entry entry{kernel.signature.name, "kernel"};
  TILE_TRY(addKernel(entry, source, kernel, facts, target, nullptr, withPtx));
  return entry;
}

Expected<report::Entry> explain(Source &source, const tile::EntryModule &func,
                                const fusion::Planned &planned,
                                std::span<const manifest::Facts> facts, const sm::Target &target,
                                bool withPtx) {
  report::Entry entry{func.signature.name, "func", planned.explanation};
  std::set<int> seen;
  for (const manifest::Step &step : planned.plan.steps)
    for (const manifest::Candidate &candidate : step)
      for (const manifest::Launch &launch : candidate.launches) {
        if (!seen.insert(launch.kernel).second)
          continue;
        const tile::EntryModule &kernel = planned.kernels[launch.kernel];
        manifest::Signature named = namedAsIn(func.signature, launch, kernel.signature);
        bool isWritten =
            llvm::any_of(func.module.get().getOps<tile::KernelOp>(), [&](tile::KernelOp each) {
              return each.getLoc() == kernel.module.get().getLoc();
            });
        TILE_TRY(addKernel(entry, source, kernel, facts[launch.kernel], target,
                           isWritten ? nullptr : &named, withPtx));
      }
  return entry;
}

} // namespace tilec::jit
