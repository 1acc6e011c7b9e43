//===- Bench.cpp - tilec bench --------------------------------------------===//
#include "tools/tilec/Commands.h"
#include "tools/tilec/Output.h"
#include "tools/tilec/Roofline.h"
#include "tools/tilec/Slots.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

namespace tilec::cli {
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

Timing measure(const tile::Entry &entry, const tile::Device &gpu, const tile::Arguments &values) {
  tile::Stream stream = tile::Stream::create(gpu).value();
  tile::Plan plan = entry.prepare(gpu, values).value();
  tile::Buffer workspace = tile::Buffer::create(gpu, plan.workspaceBytes()).value();
  auto call = [&] { return plan.launch(stream, workspace.data(), values); };
  call().value();
  stream.wait().value();
  double once = std::max(stream.time(call).value(), 1e-3);

  Timing timing{int(std::clamp(std::ceil(graphMilliseconds / once), fewestCalls, mostCalls))};
  auto repeat = [&] {
    for (int i = 1; i < timing.calls; ++i)
      call().value();
    return call();
  };
  tile::Graph graph = stream.capture(repeat).value();
  auto replay = [&] { return graph.launch(stream); };
  for (int round = 0; round < rounds; ++round) {
    // The GPU is still busy with this one when the host queues the timer and the next.
    replay().value();
    timing.seconds.push_back(stream.time(replay).value() / 1e3 / timing.calls);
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

/// `gpu` is null on the simulator and the interpreter.
Expected<report::Work> countWork(CommandLine line, const tile::Device *gpu,
                                 const tile::Arguments &values) {
  // A func's kernels, and the types that products take, depend on the target.
  std::string &arch = line.options.arch;
  arch = arch.substr(0, arch.find(','));
  if (arch.empty() && gpu && gpu->property("major").value() != 9)
    arch = gpu->property("major").value() == 8 && gpu->property("minor").value() == 0 ? "sm_80"
                                                                                      : "sm_86";
  line.options.warn = nullptr;
  tile::Entry entry = tile::Module::open(line.file, line.options).value().entry(line.entry).value();
  tile::Result<std::string> json = entry.emit("work", values);
  if (json)
    return report::readWork(*json);
  return report::Work{.obstacle = json.error().message()};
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

std::string describeRoofline(const Load &load, const tile::Device &gpu, double seconds) {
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

std::string describeCache(const Load &load, const tile::Device &gpu) {
  tile::Result<std::int64_t> size = gpu.property("l2_bytes");
  if (!size || *size <= 0)
    return "not flushed between calls";
  std::string room = amount(double(*size), "B");
  if (load.footprint <= double(*size))
    return concat("warm: the arguments fit its ", room, ", so memory's roof can be passed");
  return concat("not flushed, but the arguments are ", figure(load.footprint / double(*size)),
                " times its ", room);
}

} // namespace

Status bench(const CommandLine &line) {
  Expected<LoadedCall> call = loadCall(line);
  TILE_TRY(call);
  auto &[entry, device, slots] = *call;
  tile::Arguments values = valuesOf(slots);
  bool isGpu = device.name().starts_with("cuda");
  // Wrong arguments are an error on any device.
  entry.prepare(device, values).value();

  Expected<report::Work> work = countWork(line, isGpu ? &device : nullptr, values);
  TILE_TRY(work);
  Load load{*work};
  for (const Slot &slot : slots) {
    load.footprint += double(slot.array.bytes.size());
    load.bytes += double(slot.array.bytes.size()) * (slot.info.role == TILE_ROLE_INOUT ? 2 : 1);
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
  if (!isGpu) {
    row("time", concat("none: `", device.name(), "` is not a GPU"));
    return writeOutput("-", report.str());
  }
  Timing timing = measure(entry, device, values);
  double seconds = timing.median();
  row("time", concat(duration(seconds), " on ", device.description(), ": the median of ", rounds,
                     " graphs of ", timing.calls, " calls, from ", duration(timing.seconds.front()),
                     " to ", duration(timing.seconds.back())));
  row("rate", (hasOperations ? figure(load.operations() / seconds / 1e12) + " TFLOP/s, " : "") +
                  figure(load.bytes / seconds / 1e9) + " GB/s");
  row("roofline", describeRoofline(load, device, seconds));
  row("L2 cache", describeCache(load, device));
  return writeOutput("-", report.str());
}

} // namespace tilec::cli
