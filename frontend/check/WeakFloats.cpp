//===- WeakFloats.cpp - Floats that are made only of integers -------------===//
#include "frontend/check/WeakFloats.h"

#include "frontend/check/Variables.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tilec::frontend {

/// A copy of a weak tile that has been given other IR, as by a branch, is weak no more.
const WeakFloats::Weak *WeakFloats::find(const Tile &tile) const {
  return tile.weak && all[*tile.weak].ir == tile.ir ? &all[*tile.weak] : nullptr;
}

bool WeakFloats::holds(const Value &value) const {
  if (const auto *tuple = value.as<Tuple>())
    return llvm::any_of(*tuple, [&](const Value &item) { return holds(item); });
  return value.is<Tile>() && find(*value.as<Tile>());
}

bool WeakFloats::leavesTypeOpen(const Value &value) const {
  if (const auto *tuple = value.as<Tuple>())
    return llvm::all_of(*tuple, [&](const Value &item) { return leavesTypeOpen(item); });
  if (const auto *tile = value.as<Tile>())
    return !isFloat(tile->type) || find(*tile);
  return !value.is<DType>() && !value.is<Selection>() && !value.is<const Tensor *>();
}

Value WeakFloats::apply(Operation operation, llvm::ArrayRef<Value> operands) {
  if (defaultType == DType::F64 ||
      !llvm::all_of(operands, [&](const Value &each) { return leavesTypeOpen(each); }))
    return operation(emitter, operands);
  Site site = emitter.location().getAsOpaquePointer();
  bool isWide = wide.contains(site);
  Value given = operands.vec();
  llvm::SmallVector<Site> sources;
  for (Tile *tile : tilesOf(given))
    if (const Weak *weak = find(*tile)) {
      sources.push_back(weak->site);
      *tile = isWide ? strengthen(*tile) : *tile;
    }
  Value result = [&] {
    llvm::SaveAndRestore typed(defaultType, isWide ? DType::F64 : DType::F32);
    return operation(emitter, *given.as<Tuple>());
  }();
  for (Tile *tile : tilesOf(result)) {
    for (Site source : sources) // A comparison joins its operands too.
      groups.unionSets(site, source);
    if (tile->type != (isWide ? DType::F64 : DType::F32))
      continue;
    std::optional<Tile> exact = isWide ? std::optional(*tile) : std::nullopt;
    if (exact) {
      *tile = cast(emitter, *exact, DType::F32);
      tile->origin = exact->origin;
    }
    tile->weak = all.size();
    all.push_back({tile->ir, site, exact});
  }
  return result;
}

Tile WeakFloats::strengthen(const Tile &tile) {
  const Weak *weak = find(tile);
  if (!weak || weak->wide)
    return weak ? *weak->wide : tile;
  strengthened.insert(groups.getOrInsertLeaderValue(weak->site));
  Tile plain = tile;
  plain.weak.reset();
  return cast(emitter, plain, DType::F64);
}

Tile WeakFloats::widest(const Tile &tile) const {
  const Weak *weak = find(tile);
  return weak ? weak->wide.value_or(tile) : tile;
}

WeakFloats::Sites WeakFloats::wanted() const {
  Sites sites;
  for (Site site : strengthened)
    if (!sites.contains(site))
      sites.insert_range(groups.members(site));
  return sites;
}

} // namespace tilec::frontend
