//===- Explain.cpp - What `tilec explain` says of one entry ---------------===//
#include "jit/Explain.h"

#include "jit/Launches.h"
#include "jit/Samples.h"
#include "runtime/core/LikelyFacts.h"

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

struct Described {
  report::Kernel kernel;
  std::vector<report::SlowPath> paths;
};

/// Gathers the kernels of one entry, and then describes them side by side.
class Explainer {
public:
  Explainer(Source &source, const tile::EntryModule &entry, const sm::Target &target, bool withPtx)
      : source(source), entry(entry), target(target), withPtx(withPtx) {}

  void addEntry(const manifest::Facts &facts) {
    items.push_back({pack(entry), entry.signature, facts});
  }

  /// A kernel comes once, as it was first launched.
  void addLaunch(const fusion::Planned &planned, const manifest::Launch &launch,
                 const manifest::Facts &facts) {
    if (!seen.insert(launch.kernel).second)
      return;
    const tile::EntryModule &kernel = planned.kernels[launch.kernel];
    Item &item = items.emplace_back(pack(kernel), kernel.signature, facts);
    if (llvm::none_of(entry.module.get().getOps<tile::KernelOp>(), [&](tile::KernelOp written) {
          return written.getLoc() == kernel.module.get().getLoc();
        }))
      item.derived = namedAsIn(entry.signature, launch, kernel.signature);
  }

  /// Each slow path comes once, where it first came, with all the kernels that take it.
  Expected<report::Entry> finish(std::string plan = "") {
    auto all = source.forEach<Described>(items.size(), [&](std::size_t index, Warnings &heard) {
      return describe(items[index], heard);
    });
    TILE_TRY(all);
    report::Entry result{entry.signature.name, entry.func() ? "func" : "kernel", std::move(plan)};
    for (auto &[kernel, paths] : *all) {
      for (const report::SlowPath &path : paths) {
        auto known = std::ranges::find(result.slowPaths, path.text, &report::SlowPath::text);
        if (known == result.slowPaths.end())
          known = result.slowPaths.insert(known, path);
        if (!llvm::is_contained(known->kernels, kernel.name))
          known->kernels.push_back(kernel.name);
      }
      result.kernels.push_back(std::move(kernel));
    }
    return result;
  }

private:
  struct Item {
    PackedIr ir;
    manifest::Signature signature;
    manifest::Facts facts;
    std::optional<manifest::Signature> derived;
  };

  Expected<Described> describe(const Item &item, Warnings &heard) const {
    Expected<Lowered> lowered = unpack(item.ir, item.signature);
    TILE_TRY(lowered);
    std::vector<report::SlowPath> paths;
    Expected<report::Kernel> found =
        source.explain(lowered->instance, item.facts, target,
                       item.derived ? &*item.derived : nullptr, paths, heard);
    TILE_TRY(found);
    if (withPtx) {
      auto compiled = source.compile(lowered->instance, item.facts, "explained", target, &heard);
      TILE_TRY(compiled);
      Expected<std::string> preamble = source.preamble(target, codegen::leastPtxVersion(*compiled));
      TILE_TRY(preamble);
      found->ptx = *preamble + compiled->ptx;
    }
    return Described{std::move(*found), std::move(paths)};
  }

  Source &source;
  const tile::EntryModule &entry;
  const sm::Target &target;
  bool withPtx;
  std::vector<Item> items;
  std::set<int> seen;
};

} // namespace

Expected<report::Entry> explain(Source &source, const tile::EntryModule &entry,
                                core::Operands examples, const sm::Target &target, bool withPtx) {
  Explainer explainer(source, entry, target, withPtx);
  if (!entry.func()) {
    explainer.addEntry(core::likelyFacts(entry.signature, examples));
    return explainer.finish();
  }
  auto planned =
      source.plan(entry, target, {.sample = sampleFrom(entry, examples), .describes = true});
  TILE_TRY(planned);
  std::vector<manifest::Facts> likely = likelyFactsOf(entry.signature, *planned, examples);
  for (const manifest::Step &step : planned->plan.steps)
    for (const manifest::Candidate &candidate : step)
      for (const manifest::Launch &launch : candidate.launches)
        explainer.addLaunch(*planned, launch, likely[launch.kernel]);
  return explainer.finish(planned->explanation);
}

Expected<report::Entry> explainCall(Source &source, const tile::EntryModule &entry,
                                    core::Operands operands, const sm::Target &target,
                                    bool withPtx) {
  Expected<core::Call> call = core::bind(entry.signature, operands);
  TILE_TRY(call);
  Explainer explainer(source, entry, target, withPtx);
  if (!entry.func()) {
    explainer.addEntry(core::observeFacts(*call));
    return explainer.finish();
  }
  auto planned =
      source.plan(entry, target,
                  {.sample = sizeClassOf(entry.signature, sizeArgumentsOf(entry.func()), *call),
                   .spreads = false,
                   .describes = true,
                   .call = sampleOf(entry.signature, *call)});
  TILE_TRY(planned);
  auto add = [&](const manifest::Launch &launch, const core::Call &bound) -> Status {
    explainer.addLaunch(*planned, launch, core::observeFacts(bound));
    return {};
  };
  TILE_TRY(forEachLaunch(entry.signature, *planned, *call, add));
  return explainer.finish(planned->explanation);
}

} // namespace tilec::jit
