//===- Fusion.cpp - From a `func` to a plan of kernels --------------------===//
//
//   func ─lower→ terms ─group→ a formula for each step ─schedule→ candidates ─emit→ kernels
//
// Grouping asks the search for schedules what each formula would cost, and that
// search tries each of the formula's forms, and rewrites them for its tiles.
//
//===----------------------------------------------------------------------===//
#include "fusion/Fusion.h"

#include "fusion/Explain.h"
#include "fusion/group/Grouping.h"
#include "fusion/plan/Planner.h"
#include "fusion/plan/Repeats.h"
#include "fusion/plan/Samples.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Sizes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// A copy of each argument that a call could also pass to be written.
std::vector<manifest::Snapshot> snapshotsOf(Pool &pool, Chooser &chooser, const tile::Hints &hints,
                                            KernelSet &kernels) {
  std::vector<manifest::Snapshot> snapshots;
  const std::vector<manifest::Argument> &arguments = pool.signature.arguments;
  for (auto [number, argument] : llvm::enumerate(arguments)) {
    auto mayAlias = [&](const manifest::Argument &other) {
      return other.mode != manifest::Mode::In && !other.absent &&
             bytesOf(other.type) == bytesOf(argument.type) &&
             other.shape.size() == argument.shape.size();
    };
    if (!argument.isTensor || argument.absent || argument.mode != manifest::Mode::In ||
        llvm::none_of(arguments, mayAlias))
      continue;
    manifest::View whole{static_cast<int>(number), {}, {}};
    for (const manifest::Extent &extent : argument.shape) {
      whole.axes.push_back({extent.value, static_cast<int>(whole.start.size())});
      whole.start.push_back(manifest::Expr::constant(0));
    }
    int source = viewOf(pool, whole);
    manifest::Temporary &copy = pool.temporaries.emplace_back(argument.type);
    whole.tensor = arguments.size() + pool.temporaries.size() - 1;
    Terms indices;
    for (const View::Axis &axis : pool.view(source).axes) {
      copy.shape.push_back(exprOf(pool, axis.extent));
      indices.push_back(pool.axis(axis.extent, indices));
    }
    std::vector<Candidate> candidates = chooser.chooseGeneral(
        Formula({pool.write(viewOf(pool, whole), indices, pool.read(source, indices), indices)}));
    snapshots.push_back({static_cast<int>(number), whole.tensor,
                         emitStep(pool, candidates, 0, Early::None, hints, kernels)});
  }
  return snapshots;
}

/// The rank that the hints ask for in a step, which is counted from 1.
std::optional<int> forcedRank(const tile::Hints &hints, size_t step) {
  for (const std::string &name : {"schedule_" + std::to_string(step), std::string("schedule")})
    if (auto found = hints.find(name); found != hints.end())
      return found->second;
  return std::nullopt;
}

/// Stored whole, a ragged value would take its bound for every round.
void refuseRaggedValues(const Body &body, ArrayRef<Group> groups) {
  for (const auto &[value, stored] : body.materialised) {
    const View &view = body.pool.view(stored.view);
    if (!body.isDerived(value) && llvm::any_of(view.shape(), raggedNameOf) &&
        llvm::any_of(groups, [&](const Group &group) {
          return body.pool.tensorsIn(group.formula.effects, Kind::Write).contains(view.tensor);
        })) {
      emitError(
          value.getLoc(),
          "this ragged value cannot stay inside one kernel; store it into a temporary that is "
          "made before the loop, as in `h[lo:hi, :] = ...`");
      throw Error{ErrorCode::Program, ""};
    }
  }
}

/// Starting early saves a few microseconds, but blocks then go to whichever multiprocessors are
/// free first, which may cost a long kernel a tenth of its time.
bool hasShortSteps(ArrayRef<Group> groups, Search &search) {
  constexpr double mostMeanCycles = 60'000;
  double cycles = 0;
  for (const Group &group : groups)
    cycles += group.launch ? 0 : search.cyclesOf(group.formula);
  return cycles < mostMeanCycles * double(groups.size());
}

Planned planFunc(tile::FuncOp func, const sm::Target &target, const Purpose &purpose) {
  Planned planned;
  manifest::Signature signature = tile::signatureOf(func);
  Pool pool(func.getLoc(), signature, tile::temporariesOf(func));
  pool.isUnordered = func.getUnordered();
  size_t ownTemporaries = pool.temporaries.size();
  Body body(pool, func);
  bool describes = purpose.describes;
  Chooser chooser(pool, target, purpose.sample ? *purpose.sample : usualSample(body),
                  purpose.spreads);

  std::vector<Group> smallest = lower(body), groups;
  planned.terms = describes ? printGroups(pool, smallest) : "";
  DenseMap<Value, std::string> reasons;
  do {
    reasons.clear();
    groups = group(body, smallest, chooser.search, describes ? &reasons : nullptr);
  } while (pinRepeatedSums(body, groups));
  refuseRaggedValues(body, groups);
  chooseLayouts(body, groups, chooser.search);
  writeInPieces(body, groups, chooser.search);
  storeInChunks(body, groups, chooser.search);
  planned.groups = describes ? printGroups(pool, groups) : "";

  tile::Hints hints = tile::hintsOf(func), kernelHints = hints;
  std::erase_if(kernelHints, [](const auto &hint) { return hint.first.starts_with("schedule"); });
  KernelSet kernels(signature.name);
  Explainer explainer(body, chooser, kernels, purpose.call ? &*purpose.call : nullptr);
  std::vector<manifest::Step> &steps = planned.plan.steps;
  bool overlaps = hasShortSteps(groups, chooser.search);
  std::vector<std::vector<Candidate>> candidates(groups.size());
  std::unordered_map<size_t, size_t> models; // The latest step to be emitted with each digest.
  auto derive = [&](size_t place) {
    const Formula &formula = groups[place].formula;
    int line = lineOf(groups[place].ops[0]->getLoc());
    std::optional<int> rank = forcedRank(hints, place + 1);
    size_t &model = models[chooser.search.digestOf(formula)];
    // The first step is no model, since it follows none.
    if (model && rank == forcedRank(hints, model + 1))
      if (auto step = repeatStep(pool, steps[model], groups[model].formula, formula, line))
        return std::pair(std::move(*step), model);
    // The blocks of a product fill a multiprocessor each, so they are spread evenly in any case.
    Early early = !overlaps && !formula.hasProducts() ? Early::None
                  : place > 0                         ? Early::All
                                                      : Early::AllButFirst;
    candidates[model = place] = rank ? chooser.force(formula, *rank) : chooser.choose(formula);
    return std::pair(emitStep(pool, candidates[place], line, early, kernelHints, kernels), place);
  };
  for (auto [place, each] : llvm::enumerate(groups)) {
    size_t model = place;
    if (each.launch) {
      each.launch->kernel =
          kernels.add(tile::extract(body.kernelOf(cast<tile::LaunchOp>(each.ops[0]))));
      steps.push_back({{manifest::Expr::real(0), {*each.launch}}});
    } else {
      std::tie(steps.emplace_back(), model) = derive(place);
      planned.schedules += purpose.ranks ? printSchedules(pool, steps.size(), each, chooser) : "";
    }
    if (describes)
      explainer.add(each, candidates[model], steps.back());
  }
  planned.explanation = describes ? explainer.finish(groups, reasons) : "";
  planned.plan.snapshots = snapshotsOf(pool, chooser, kernelHints, kernels);
  takeTemporaries(pool, ownTemporaries, planned.plan);
  planned.kernels = std::move(kernels).take();
  return planned;
}

} // namespace

Expected<Planned> plan(ModuleOp module, const sm::Target &target, const Purpose &purpose) {
  module.getContext()->loadDialect<func::FuncDialect, math::MathDialect, scf::SCFDialect>();
  tile::FuncOp func = *module.getOps<tile::FuncOp>().begin();
  try {
    return planFunc(func, target, purpose);
  } catch (const Error &error) {
    if (error.code == ErrorCode::Program)
      return error;
    return Error{error.code,
                 "a bug in Tile: cannot fuse `" + func.getSymName().str() + "`: " + error.message};
  }
}

} // namespace tilec::fusion
