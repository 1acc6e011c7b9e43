//===- Bench.cpp - tilec bench --------------------------------------------===//
#include "tools/tilec/Commands.h"
#include "tools/tilec/Output.h"
#include "tools/tilec/Slots.h"

namespace tilec::cli {

Status bench(const CommandLine &line) {
  Expected<LoadedCall> call = loadCall(line);
  TILE_TRY(call);
  return writeOutput("-", call->entry.bench(call->device, valuesOf(call->slots)).value());
}

} // namespace tilec::cli
