//===- Fallbacks.cpp - Which of a func's kernels need a general variant ---===//
#include "jit/Fallbacks.h"

#include "jit/Bytes.h"
#include "manifest/Element.h"
#include "runtime/core/Facts.h"

#include "llvm/ADT/BitVector.h"

#include <numeric>
#include <random>

namespace tilec::jit {
namespace {

/// A candidate is good enough at a size if it costs at most this many times the cheapest.
constexpr double tolerance = 2;
constexpr std::size_t probeCount = 128;

/// `sample`, and calls of every mixture of sizes.
std::vector<fusion::Sample> probesFor(const manifest::Signature &func,
                                      const std::optional<fusion::Sample> &sample) {
  constexpr std::array<std::int64_t, 8> sizes{0, 1, 7, 63, 255, 1001, 4099, 50257};
  std::minstd_rand random; // NOLINT(bugprone-random-generator-seed): a module must not vary.
  auto anySize = [&] { return sizes[random() % sizes.size()]; };
  std::vector<fusion::Sample> probes;
  if (sample)
    probes.push_back(*sample);
  while (probes.size() < probeCount) {
    fusion::Sample &probe = probes.emplace_back();
    std::generate_n(std::back_inserter(probe.dimensions), func.dimensions.size(), anySize);
    for (const manifest::Argument &argument : func.arguments)
      probe.arguments.push_back(isFloat(argument.type) ? manifest::Scalar(1.0) : anySize());
  }
  return probes;
}

bool isAlwaysFinite(const manifest::Expr &cost) {
  return std::isfinite(manifest::toDouble(cost.value)) &&
         llvm::all_of(cost.operands, isAlwaysFinite);
}

/// The places of a few candidates, of which one is good enough for each probe.
std::vector<std::size_t> cover(llvm::ArrayRef<manifest::Expr> costs,
                               llvm::ArrayRef<fusion::Sample> probes) {
  std::vector<std::size_t> all(costs.size()), general;
  std::iota(all.begin(), all.end(), 0);
  llvm::copy_if(all, std::back_inserter(general),
                [&](std::size_t each) { return isAlwaysFinite(costs[each]); });
  if (general.empty())
    return all;

  std::vector<llvm::BitVector> serves(costs.size(), llvm::BitVector(probes.size()));
  for (auto [place, probe] : llvm::enumerate(probes)) {
    std::vector<double> values;
    double least = HUGE_VAL;
    for (const manifest::Expr &cost : costs)
      least = std::fmin(least, values.emplace_back(manifest::toDouble(
                                   evaluate(cost, probe.dimensions, probe.arguments))));
    for (std::size_t each : all)
      serves[each][place] = values[each] <= tolerance * least;
  }

  std::vector<std::size_t> taken;
  for (auto *offered = &general;; offered = &all) {
    std::size_t best =
        *std::ranges::max_element(*offered, {}, [&](auto each) { return serves[each].count(); });
    llvm::BitVector served = serves[best];
    if (!taken.empty() && served.none())
      return taken;
    taken.push_back(best);
    for (llvm::BitVector &each : serves)
      each.reset(served);
  }
}

bool mayOverlap(const manifest::Signature &func, const manifest::Signature &kernel,
                const manifest::Launch &launch) {
  std::vector<int> all, written;
  for (auto [argument, operand] : llvm::zip(kernel.arguments, launch.operands))
    if (const auto *view = std::get_if<manifest::View>(&operand)) {
      all.push_back(view->tensor);
      if (argument.mode != manifest::Mode::In)
        written.push_back(view->tensor);
    }
  return llvm::any_of(written, [&](int tensor) {
    return tensor < std::ssize(func.arguments) || llvm::count(all, tensor) > 1;
  });
}

} // namespace

std::vector<manifest::Facts> certainFactsOf(const manifest::Signature &func,
                                            const fusion::Planned &planned) {
  std::vector<manifest::Facts> facts;
  for (const tile::EntryModule &kernel : planned.kernels)
    facts.emplace_back(core::noFacts(kernel.signature)).disjoint = true;
  auto visit = [&](const manifest::Step &step) {
    for (const manifest::Candidate &candidate : step)
      for (const manifest::Launch &launch : candidate.launches)
        if (mayOverlap(func, planned.kernels[launch.kernel].signature, launch))
          facts[launch.kernel].disjoint = false;
  };
  std::ranges::for_each(planned.plan.steps, visit);
  std::ranges::for_each(planned.plan.snapshots, visit, &manifest::Snapshot::step);
  return facts;
}

std::set<int> kernelsWithFallbacks(const manifest::Signature &func,
                                   const manifest::LaunchPlan &plan,
                                   const std::optional<fusion::Sample> &sample) {
  std::vector<fusion::Sample> probes = probesFor(func, sample);
  std::map<std::string, std::vector<std::size_t>> covers; // Layers repeat their costs.
  std::set<int> kernels;
  auto add = [&](const manifest::Step &step) {
    std::vector<manifest::Expr> costs;
    for (const manifest::Candidate &candidate : step)
      costs.push_back(candidate.cost);
    auto [known, isNew] = covers.try_emplace(encode(costs));
    if (isNew)
      known->second = cover(costs, probes);
    for (std::size_t candidate : known->second)
      for (const manifest::Launch &launch : step[candidate].launches)
        kernels.insert(launch.kernel);
  };
  std::ranges::for_each(plan.steps, add);
  std::ranges::for_each(plan.snapshots, add, &manifest::Snapshot::step);
  return kernels;
}

} // namespace tilec::jit
