//===- Run.cpp - tilec run ------------------------------------------------===//
#include "tools/tilec/Commands.h"
#include "tools/tilec/Output.h"
#include "tools/tilec/Slots.h"
#include "tools/tilec/TensorFile.h"

namespace tilec::cli {

using core::concat;
using core::wrongArgument;

Status run(const CommandLine &line) {
  Expected<LoadedCall> call = loadCall(line);
  TILE_TRY(call);
  auto &[entry, device, slots] = *call;
  if (line.counters && device.counters().empty())
    return wrongArgument("`--counters` needs `--device sim`");

  tile::Stream stream = tile::Stream::create(device).value();
  entry(stream, valuesOf(slots)).value();
  stream.wait().value();

  std::string report;
  std::map<std::string, std::pair<TensorPath, NamedArrays>> files;
  for (Slot &slot : slots) {
    if (!slot.written())
      continue;
    slot.buffer->read(slot.array.bytes.data(), slot.array.bytes.size()).value();
    if (line.saves.empty()) {
      report += concat(slot.info.name, ": ", summarise(slot.array), "\n");
    } else if (auto save = line.saves.find(slot.info.name); save != line.saves.end()) {
      TensorPath to = toWrite(save->second, save->first);
      auto &[file, arrays] = files[to.path];
      file = to;
      arrays[to.name] = std::move(slot.array);
    }
  }
  for (auto &[path, contents] : files)
    TILE_TRY(writeTensors(contents.first, std::move(contents.second)));
  if (line.counters)
    for (const auto &[name, value] : device.counters())
      report += concat(name, " ", value, "\n");
  return report.empty() ? Status() : writeOutput("-", report);
}

} // namespace tilec::cli
