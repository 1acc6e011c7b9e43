//===- Text.cpp - The text of `tilec explain` -----------------------------===//
#include "explain/report/Explanation.h"
#include "runtime/core/Message.h"

#include <algorithm>

namespace tilec::report {
namespace {

using core::concat;
using Items = std::vector<std::string>;

void addOnce(Items &items, const std::string &item) {
  if (std::ranges::count(items, item) == 0)
    items.push_back(item);
}

std::string join(const Items &items, const char *separator = ", ") {
  std::string text;
  for (const std::string &item : items)
    text += (text.empty() ? "" : separator) + item;
  return text;
}

std::string counted(std::int64_t count, const char *noun) {
  return concat(count, " ", noun, count == 1 ? "" : "s");
}

std::string sizeOf(std::int64_t bytes) {
  std::int64_t tenths = (bytes * 10 + 512) / 1024;
  return bytes < 1024 ? concat(bytes, " B")
                      : concat(tenths / 10, tenths % 10 ? concat(".", tenths % 10) : "", " KB");
}

std::string nameOf(const std::string &tensor) {
  return tensor.empty() ? "a temporary" : "`" + tensor + "`";
}

std::string shapeOf(const Kernel &kernel) {
  Items items{counted(kernel.warps, "warp")};
  if (kernel.producerWarps)
    items[0] += " and " + counted(kernel.producerWarps, "producer warp");
  if (kernel.packed > 1)
    items.push_back(concat(kernel.packed, " programs to a block"));
  if (kernel.cluster > 1)
    items.push_back(concat("clusters of ", kernel.cluster, " blocks"));
  if (kernel.stages)
    items.push_back(counted(kernel.stages, "stage"));
  for (const Product &product : kernel.products)
    addOnce(items, product.instruction + " on " + product.type);
  return join(items);
}

std::string residenceOf(const Kernel &kernel) {
  const Registers &registers = kernel.registers;
  const Occupancy &occupancy = kernel.occupancy;
  bool isBound = registers.source == "bound";
  bool mayBeMore = isBound && occupancy.limitedBy == Items{"registers"};
  return concat(isBound ? "at most " : "", registers.count, " registers",
                registers.afterHandover
                    ? concat(" (", registers.afterHandover, " after the producer's handover)")
                    : "",
                registers.spilledBytes ? concat(", ", sizeOf(registers.spilledBytes), " spilled")
                                       : "",
                "; occupancy ", mayBeMore ? "at least " : "", counted(occupancy.blocks, "block"),
                ", ", occupancy.warps, " of ", occupancy.maxWarps, " warps",
                mayBeMore ? "" : ", limited by " + join(occupancy.limitedBy));
}

std::string sharedMemoryOf(const Kernel &kernel) {
  Items items;
  for (const Buffer &buffer : kernel.buffers)
    addOnce(
        items,
        concat(buffer.kind == "tile" && buffer.tensor.empty() ? "a tile" : nameOf(buffer.tensor),
               " ", buffer.copies > 1 ? concat(buffer.copies, " x ") : "", sizeOf(buffer.bytes),
               buffer.line ? concat(" (line ", buffer.line, ")") : ""));
  return concat("shared memory ", sizeOf(kernel.sharedBytes), ": ", join(items));
}

/// Empty unless there are products to compare.
std::string cyclesOf(const Kernel &kernel) {
  Items items;
  for (const Product &product : kernel.products)
    if (product.cycles)
      items.push_back(concat(product.cycles, " (line ", product.line, ")"));
  return items.size() > 1 ? "    tensor cycles of each product: " + join(items) + "\n" : "";
}

/// The tensors that move alike are named together.
std::string trafficOf(const Kernel &kernel) {
  Items groups;
  for (auto [kind, verb] :
       {std::pair("read", "reads "), {"write", "writes "}, {"atomic", "updates "}})
    for (const Traffic &first : kernel.accesses) {
      if (first.kind != kind)
        continue;
      Items names;
      for (const Traffic &each : kernel.accesses)
        if (each.kind == kind && each.by == first.by && each.bytes == first.bytes)
          addOnce(names, nameOf(each.tensor));
      addOnce(groups,
              concat(verb, join(names), " by ", first.bytes ? sizeOf(first.bytes) : first.by,
                     first.by == "cp.async" ? " cp.async" : ""));
    }
  return join(groups, "; ");
}

std::string toText(const Entry &entry, const std::string &target) {
  bool isFunc = entry.kind == "func";
  std::string text = isFunc
                         ? entry.plan
                         : concat("`", entry.name, "` is a kernel: it is one launch, as written\n");
  if (!entry.kernels.empty())
    text += concat("On ", target, ":\n");
  for (const Kernel &kernel : entry.kernels) {
    text +=
        concat("  ", kernel.name, " has ", shapeOf(kernel), "\n    ", residenceOf(kernel), "\n");
    if (kernel.sharedBytes)
      text += concat("    ", sharedMemoryOf(kernel), "\n");
    if (!kernel.accesses.empty())
      text += concat("    ", trafficOf(kernel), "\n");
    text += cyclesOf(kernel);
  }
  text += entry.slowPaths.empty() ? "No slow paths.\n" : "Slow paths:\n";
  for (const SlowPath &path : entry.slowPaths)
    text += concat(path.text, "\n", isFunc ? concat("  in ", join(path.kernels), "\n") : "");
  return text;
}

} // namespace

std::string toText(const Explanation &explanation) {
  std::string text;
  bool hasBound = false;
  for (const Entry &entry : explanation.entries) {
    text += toText(entry, explanation.target) + "\n";
    for (const Kernel &kernel : entry.kernels)
      hasBound |= kernel.registers.source == "bound";
  }
  return concat(text,
                "A tensor that is not row-major, with each row starting on 16 bytes, may take "
                "slower code than this.\n",
                hasBound ? "\"At most\" is the compiler's bound; `tilec explain` counts registers "
                           "with a `ptxas` on the PATH.\n"
                         : "");
}

} // namespace tilec::report
