//===- Tune.cpp - tilec tune ----------------------------------------------===//
#include "api/Dlpack.h"
#include "tools/tilec/Commands.h"
#include "tools/tilec/Output.h"
#include "tools/tilec/Slots.h"

#include <iomanip>
#include <sstream>

namespace tilec::cli {
namespace {

std::string spell(const TileValue &value) {
  switch (value.kind) {
  case TILE_VALUE_BOOL:
    return manifest::spell(value.as.integer != 0);
  case TILE_VALUE_FLOAT:
    return manifest::spell(value.as.real);
  case TILE_VALUE_TYPE:
    return manifest::spell(*manifest::fromDlpack(value.as.type));
  default:
    return manifest::spell(value.as.integer);
  }
}

/// The options that compile the same code.
std::string flagsOf(const tile::Trial &trial) {
  std::string flags;
  for (auto [flag, settings] : {std::pair(" -D ", &trial.definitions), {" --hint ", &trial.hints}})
    for (const auto &[name, value] : *settings)
      flags += core::concat(flag, name, "=", spell(value.get()));
  return flags.empty() ? "the defaults" : flags.substr(1);
}

} // namespace

Status tune(const CommandLine &line) {
  Expected<LoadedCall> call = loadCall(line);
  TILE_TRY(call);
  auto &[entry, device, slots] = *call;
  std::vector<tile::Trial> trials = entry.tune(device, valuesOf(slots)).value();

  std::ostringstream report;
  report << std::fixed << std::setprecision(4);
  for (const tile::Trial &trial : trials)
    if (trial.skipped.empty())
      report << std::setw(10) << trial.milliseconds << " ms  " << flagsOf(trial) << "\n";
    else
      report << "      skipped  " << flagsOf(trial) << ": "
             << trial.skipped.substr(0, trial.skipped.find('\n')) << "\n";
  report << "fastest: " << flagsOf(trials.front()) << "\n";
  return writeOutput("-", report.str());
}

} // namespace tilec::cli
