//===- Bench.cpp - Times one call, and places it on the roofline ----------===//
#include "api/Open.h"
#include "api/compiler/Roofline.h"
#include "manifest/Element.h"
#include "runtime/core/Message.h"
#include "runtime/core/Scratch.h"
#include "runtime/core/Targets.h"
#include "support/Interrupt.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

namespace tilec::api {
namespace {

using core::concat;

/// A graph is long enough to hide its own launch, and short enough not to heat the GPU.
constexpr double graphMilliseconds = 5, fewestCalls = 3, mostCalls = 500;
constexpr int rounds = 7;

struct Timing {
  int calls;                   ///< In each graph.
  std::vector<double> seconds; ///< For one call, in each round; the shortest first.

  double median() const { return seconds[rounds / 2]; }
};

/// The milliseconds that `stream` takes over `work`.
Expected<double> time(core::Stream &stream, const auto &work) {
  TILE_TRY(stream.startTimer());
  TILE_TRY(work());
  return stream.stopTimer();
}

/// It writes to stand-ins, and not to the tensors of `given`.
Expected<Timing> measure(const core::Launchable &plan, const core::Call &given) {
  core::Device &gpu = *plan.device;
  Expected<core::Scratch> scratch = core::Scratch::make(gpu, given);
  TILE_TRY(scratch);
  TILE_TRY(scratch->reset(/*all=*/false));
  Expected<core::Allocation> workspace = core::Allocation::make(gpu, plan.workspaceBytes());
  TILE_TRY(workspace);
  Expected<std::unique_ptr<core::Stream>> made = gpu.createStream();
  TILE_TRY(made);
  core::Stream &stream = **made;
  auto call = [&] { return plan.launch(scratch->operands, workspace->address(), stream.native()); };
  TILE_TRY(call());
  TILE_TRY(stream.wait());
  Expected<double> once = time(stream, call);
  TILE_TRY(once);

  double fitting = std::ceil(graphMilliseconds / std::max(*once, 1e-3));
  Timing timing{int(std::clamp(fitting, fewestCalls, mostCalls))};
  TILE_TRY(stream.beginCapture());
  Status captured;
  for (int i = 0; i < timing.calls && captured; ++i)
    captured = call();
  Expected<std::unique_ptr<core::Graph>> graph = stream.endCapture();
  TILE_TRY(captured);
  TILE_TRY(graph);
  auto replay = [&] { return (*graph)->launch(stream.native()); };
  for (int round = 0; round < rounds; ++round) {
    TILE_TRY(checkInterrupt());
    // The GPU is still busy with this one when the host queues the timer and the next.
    TILE_TRY(replay());
    Expected<double> milliseconds = time(stream, replay);
    TILE_TRY(milliseconds);
    timing.seconds.push_back(*milliseconds / 1e3 / timing.calls);
  }
  std::ranges::sort(timing.seconds);
  return timing;
}

/// To four figures, with no exponent.
std::string figure(double value) {
  std::ostringstream text;
  int decimals = value > 0 && std::isfinite(value) ? 3 - int(std::floor(std::log10(value))) : 0;
  text << std::fixed << std::setprecision(std::max(decimals, 0)) << value;
  return text.str();
}

std::string amount(double value, const char *unit) {
  if (value < 1000)
    return concat(std::llround(value), " ", unit);
  int power = std::min(int(std::log10(value)) / 3, 5);
  return concat(figure(value / std::pow(1000, power)), " ", std::string(1, " kMGTP"[power]), unit);
}

std::string duration(double seconds) {
  return seconds < 1e-3 ? figure(seconds * 1e6) + " us" : figure(seconds * 1e3) + " ms";
}

/// What one call must do.
struct Load {
  report::Work work;
  double bytes = 0, footprint = 0; ///< An `inout` argument moves twice, and takes room once.

  /// Products where there are any, as is the custom.
  const report::Work::ByType &byType() const {
    return work.products.empty() ? work.others : work.products;
  }
  double operations() const {
    double total = 0;
    for (const auto &[type, count] : byType())
      total += count;
    return total;
  }
};

Expected<report::Work> countWork(core::Entry &entry, core::Device &device,
                                 core::Operands operands) {
  // A func's kernels, and the types that products take, depend on the target.
  Expected<const sm::Target *> target = device.driver()
                                            ? core::targetFor(device.driver()->properties())
                                            : core::targetNamed(core::defaultArch);
  TILE_TRY(target);
  Expected<std::string> json = entry.emit(concat("work:", (*target)->name), operands);
  TILE_TRY(checkInterrupt());
  if (json)
    return report::readWork(*json);
  return report::Work{.obstacle = json.error().message};
}

/// An element that a stride of 0 repeats counts once.
double bytesIn(const core::Tensor &tensor) {
  double bytes = tensor.empty() ? 0 : bytesOf(tensor.type);
  for (int axis = 0; axis < tensor.rank(); ++axis)
    bytes *= tensor.strides[axis] == 0 ? 1 : double(tensor.shape[axis]);
  return bytes;
}

std::string describeWork(const Load &load) {
  const report::Work &work = load.work;
  if (!work.obstacle.empty())
    return "not counted: " + work.obstacle;
  if (load.operations() == 0)
    return "no products, and no arithmetic on floats";
  std::string types;
  for (const auto &[type, count] : load.byType())
    types += (types.empty() ? "" : " and ") + type;
  std::string text = concat(amount(load.operations(), "FLOP"), " in ", types,
                            work.products.empty() ? " arithmetic" : " products");
  if (work.programsCounted < work.programs)
    text += concat(", estimated from ", std::llround(work.programsCounted), " of ",
                   std::llround(work.programs), " programs");
  if (work.guessesBranch)
    text += ", at most: a branch depends on data, and both its sides are counted";
  return text;
}

std::string describeRoofline(const Load &load, const core::Device &gpu, double seconds) {
  if (!load.work.obstacle.empty())
    return "none: the work is not counted";
  Expected<Roofs> roofs = roofsOf(gpu, load.byType());
  if (!roofs)
    return "none: " + roofs.error().message;
  double moving = load.bytes / roofs->bytes;
  double computing = roofs->operations > 0 ? load.operations() / roofs->operations : 0;
  std::string text = concat(computing > moving ? "compute" : "memory", "-bound, at ",
                            std::llround(100 * std::max(computing, moving) / seconds), "% of ",
                            computing > moving ? figure(roofs->operations / 1e12) + " TFLOP/s"
                                               : figure(roofs->bytes / 1e9) + " GB/s");
  if (computing > 0)
    text += concat("; the roofs meet at ", figure(roofs->operations / roofs->bytes), " FLOP/B");
  return text;
}

std::string describeCache(const Load &load, const core::Device &gpu) {
  auto size = double(propertyOf(gpu, "l2_bytes"));
  if (size <= 0)
    return "not flushed between calls";
  std::string room = amount(size, "B");
  if (load.footprint <= size)
    return concat("warm: the arguments fit its ", room, ", so memory's roof can be passed");
  return concat("not flushed, but the arguments are ", figure(load.footprint / size), " times its ",
                room);
}

} // namespace

Expected<std::string> bench(core::Entry &entry, const std::shared_ptr<core::Device> &device,
                            core::Operands operands) {
  Expected<std::shared_ptr<core::Instance>> instance = entry.instanceFor(operands, device, {});
  TILE_TRY(instance);
  // Wrong arguments are an error on any device.
  Expected<core::Launchable> plan = (*instance)->prepare(device, operands);
  TILE_TRY(plan);
  Expected<core::Call> call = (*instance)->check(*device, operands);
  TILE_TRY(call);

  Expected<report::Work> work = countWork(entry, *device, operands);
  TILE_TRY(work);
  Load load{*work};
  for (const core::BoundArgument &argument : call->arguments) {
    double bytes = argument.tensor ? bytesIn(*argument.tensor) : 0;
    load.footprint += bytes;
    load.bytes += bytes * (argument.declared->mode == manifest::Mode::InOut ? 2 : 1);
  }
  bool hasOperations = work->obstacle.empty() && load.operations() > 0;

  std::ostringstream report;
  auto row = [&](const char *label, const std::string &text) {
    report << std::left << std::setw(11) << label << text << "\n";
  };
  row("work", describeWork(load));
  row("bytes", amount(load.bytes, "B") + ", if each argument moves once");
  if (hasOperations && load.bytes > 0)
    row("intensity", figure(load.operations() / load.bytes) + " FLOP/B");
  if (!device->isGpu()) {
    row("time", concat("none: `", device->name, "` is not a GPU"));
    return report.str();
  }
  TILE_TRY(device->synchronize()); // Other streams may still be writing the arguments.
  Expected<Timing> timing = measure(*plan, *call);
  TILE_TRY(timing);
  double seconds = timing->median();
  row("time", concat(duration(seconds), " on ", device->description, ": the median of ", rounds,
                     " graphs of ", timing->calls, " calls, from ",
                     duration(timing->seconds.front()), " to ", duration(timing->seconds.back())));
  row("rate", (hasOperations ? figure(load.operations() / seconds / 1e12) + " TFLOP/s, " : "") +
                  figure(load.bytes / seconds / 1e9) + " GB/s");
  row("roofline", describeRoofline(load, *device, seconds));
  row("L2 cache", describeCache(load, *device));
  return report.str();
}

} // namespace tilec::api
