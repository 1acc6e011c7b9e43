//===- BoundPlan.cpp - A plan, worked out for one call --------------------===//
#include "runtime/core/BoundPlan.h"

#include "manifest/Element.h"
#include "runtime/core/Batches.h"
#include "runtime/core/Message.h"
#include "runtime/core/Overlap.h"
#include "runtime/core/Workspace.h"

#include <algorithm>
#include <cmath>

namespace tilec::core {
namespace {

using manifest::Snapshot;
using manifest::View;

/// Where the workspace is taken to be until it is known. No argument lies there.
constexpr driver::Address provisionalWorkspace = driver::Address{1} << 62;

double costOf(const manifest::Candidate &candidate, const Call &call) {
  double cost = manifest::toDouble(evaluate(candidate.cost, call.dimensions, call.scalars));
  return std::isnan(cost) ? HUGE_VAL : cost;
}

bool needs(const Snapshot &snapshot, const Call &call) {
  return mayBeOverwritten(*tensorAt(call.operands, snapshot.argument), call);
}

/// A module of an earlier release has no snapshot of an argument that is written as another type.
Status checkSnapshots(const PlannedFunc &func, const Call &call) {
  for (int i = 0; i < std::ssize(call.operands); ++i) {
    const manifest::Argument &argument = func.signature.arguments[i];
    const Tensor *tensor = tensorAt(call.operands, i);
    if (tensor && argument.mode == manifest::Mode::In && mayBeOverwritten(*tensor, call) &&
        std::ranges::count(func.plan.snapshots, i, &Snapshot::argument) == 0)
      return wrongArgument("this module cannot read `", argument.name,
                           "` while it writes the same memory as another type; pass a copy, or "
                           "compile the module again");
  }
  return {};
}

/// The batch of each launch on `route`.
std::vector<int> batchesOf(const PlannedFunc &func, const Route &route, const Call &call) {
  Batches batches(call.disjoint);
  std::vector<int> numbers;
  for (const Leg &leg : route)
    for (const manifest::Launch &launch : leg.candidate->launches)
      numbers.push_back(batches.add(launch, func.kernels[launch.kernel]->signature));
  return numbers;
}

/// Places the temporaries that `route` uses, and gives the bytes that they span.
Expected<std::size_t> placeTemporaries(const PlannedFunc &func, const Route &route,
                                       std::span<const int> batches, Frame &frame) {
  std::vector<Block> blocks(frame.tensors.size());
  auto batch = batches.begin();
  for (const Leg &leg : route)
    for (const manifest::Launch &launch : leg.candidate->launches) {
      for (const manifest::Operand &operand : launch.operands)
        if (const auto *view = std::get_if<View>(&operand)) {
          Block &block = blocks[view->tensor];
          block.first = block.first ? block.first : *batch;
          block.last = *batch;
        }
      ++batch;
    }
  for (const Leg &leg : route)
    if (leg.snapshot) {
      int &last = blocks[leg.snapshot->temporary].last;
      last = std::max(last, blocks[leg.snapshot->argument].last);
    }

  std::size_t arguments = func.signature.arguments.size();
  double most = 0;
  for (std::size_t i = arguments; i < blocks.size(); ++i)
    if (blocks[i].first) {
      Expected<std::size_t> bytes = frame.describeTemporary(int(i));
      TILE_TRY(bytes);
      blocks[i].bytes = *bytes;
      most += double(*bytes);
    }
  if (most > 0x1p56)
    return wrongArgument("the temporaries of `", func.signature.name, "` exceed any memory");
  std::size_t total = layOut(blocks);
  for (std::size_t i = arguments; i < blocks.size(); ++i)
    frame.tensors[i].data = provisionalWorkspace + blocks[i].offset;
  return total;
}

/// A func's first kernel waits for all earlier work, and the rest count on that to read its
/// read-only arguments early. So where a kernel is left out, the next one starts late.
void markOverlap(BoundLaunch &bound, const manifest::Launch &launch, const Call &previous,
                 const manifest::Signature &func) {
  bound.call.startsLate = previous.programs == 0;
  for (BoundArgument &argument : bound.call.arguments)
    for (std::size_t i = 0; argument.tensor && i < launch.operands.size(); ++i)
      if (argument.tensor == tensorAt(bound.call.operands, i)) {
        std::size_t tensor = std::get<View>(launch.operands[i]).tensor;
        argument.settled =
            tensor < func.arguments.size() && func.arguments[tensor].mode == manifest::Mode::In;
      }
}

} // namespace

Expected<Route> chooseRoute(const PlannedFunc &func, const Call &call,
                            std::span<const manifest::Candidate *const> barred) {
  Route route;
  auto take = [&](const manifest::Step &step, const Snapshot *snapshot) -> Status {
    Leg leg{nullptr, snapshot, HUGE_VAL};
    for (const manifest::Candidate &candidate : step)
      if (double cost = costOf(candidate, call);
          cost < leg.cost && std::ranges::count(barred, &candidate) == 0)
        leg = {&candidate, snapshot, cost};
    if (!leg.candidate)
      return Error{ErrorCode::Program, concat("the plan of `", func.signature.name,
                                              "` has no kernel for arguments of these sizes")};
    route.push_back(leg);
    return {};
  };
  for (const Snapshot &snapshot : func.plan.snapshots)
    if (needs(snapshot, call))
      TILE_TRY(take(snapshot.step, &snapshot));
  for (const manifest::Step &step : func.plan.steps)
    TILE_TRY(take(step, nullptr));
  return route;
}

std::optional<std::string> findObstacle(const PlannedFunc &func, const Route &route,
                                        const Call &call) {
  for (const Snapshot &snapshot : func.plan.snapshots)
    if (needs(snapshot, call) && std::ranges::count(route, &snapshot, &Leg::snapshot) == 0)
      return concat("`", func.signature.arguments[snapshot.argument].name,
                    "` is not also a written argument");
  for (const Leg &leg : route)
    if (costOf(*leg.candidate, call) == HUGE_VAL)
      return "the sizes suit the kernels that it chose";
  return std::nullopt;
}

Expected<BoundPlan> BoundPlan::make(const PlannedFunc &func, const Route &route, const Call &call) {
  TILE_TRY(checkSnapshots(func, call));
  Frame frame(func.signature, call, func.plan.temporaries);
  std::vector<int> batches = batchesOf(func, route, call);
  Expected<std::size_t> bytes = placeTemporaries(func, route, batches, frame);
  TILE_TRY(bytes);
  BoundPlan boundPlan;
  boundPlan.workspaceBytes = *bytes;
  std::vector<bool> inWorkspace(func.signature.arguments.size());
  inWorkspace.resize(frame.tensors.size(), true);

  for (const Leg &leg : route) {
    for (const manifest::Launch &launch : leg.candidate->launches) {
      KernelCode &kernel = *func.kernels[launch.kernel];
      Expected<BoundLaunch> bound = frame.bind(launch, kernel.signature);
      TILE_TRY(bound);
      for (std::size_t i = 0; i < launch.operands.size(); ++i)
        if (auto *view = std::get_if<Tensor>(&(*bound->operands)[i])) {
          int tensor = std::get<View>(launch.operands[i]).tensor;
          boundPlan.pointers.push_back(
              inWorkspace[tensor] ? Pointer{view, -1, view->data - provisionalWorkspace}
                                  : Pointer{view, tensor, view->data - frame.tensors[tensor].data});
        }
      if (std::size_t place = boundPlan.launches.size(); place > 0) {
        Call &previous = boundPlan.launches.back().call;
        markOverlap(*bound, launch, previous, func.signature);
        if (batches[place] == batches[place - 1]) {
          previous.order |= manifest::joinedByNext;
          bound->call.order |= manifest::joinsPrevious;
        }
      }
      boundPlan.launches.push_back({std::move(*bound), &kernel, leg.candidate});
    }
    if (leg.snapshot) {
      frame.tensors[leg.snapshot->argument] = frame.tensors[leg.snapshot->temporary];
      inWorkspace[leg.snapshot->argument] = true;
    }
  }
  return boundPlan;
}

std::vector<std::int64_t> BoundPlan::keyOf(const Call &call) {
  std::vector<std::int64_t> key;
  key.reserve(10 * call.arguments.size() + 1);
  key.push_back(call.disjoint);
  for (const BoundArgument &argument : call.arguments) {
    const Tensor *tensor = argument.tensor;
    // Of tensors that lie apart, only the alignment matters.
    key.push_back(std::int64_t(!tensor         ? argument.bits
                               : call.disjoint ? tensor->data % 16
                                               : tensor->data));
    if (tensor) {
      key.insert(key.end(), tensor->shape.begin(), tensor->shape.end());
      key.insert(key.end(), tensor->strides.begin(), tensor->strides.end());
    }
  }
  return key;
}

void BoundPlan::aim(const Call &call, driver::Address workspace) {
  for (auto [view, argument, offset] : pointers)
    view->data = offset + (argument < 0 ? workspace : tensorAt(call.operands, argument)->data);
}

} // namespace tilec::core
