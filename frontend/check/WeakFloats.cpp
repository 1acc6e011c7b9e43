//===- WeakFloats.cpp - Floats that are made only of integers -------------===//
#include "frontend/check/WeakFloats.h"

#include "frontend/check/Variables.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tilec::frontend {
namespace {

/// A copy of a weak tile that has been given other IR, as by a branch, is weak no more.
bool isWeak(const Emitter &emitter, const Tile &tile) {
  return tile.recipe && emitter.recipes[*tile.recipe].ir == tile.ir;
}

/// Whether `value` leaves the type of a float that is made from it open.
bool leavesTypeOpen(const Emitter &emitter, const Value &value) {
  if (const auto *tuple = value.as<Tuple>())
    return llvm::all_of(*tuple, [&](const Value &item) { return leavesTypeOpen(emitter, item); });
  if (const auto *tile = value.as<Tile>())
    return !isFloat(tile->type) || isWeak(emitter, *tile);
  return !value.is<DType>() && !value.is<Access>() && !value.is<const Tensor *>();
}

} // namespace

Value applyWeakly(Emitter &emitter, const Operation &operation, llvm::ArrayRef<Value> operands) {
  Value result = operation(emitter, operands);
  if (!llvm::all_of(operands, [&](const Value &each) { return leavesTypeOpen(emitter, each); }))
    return result;
  for (auto [place, tile] : llvm::enumerate(tilesOf(result)))
    if (tile->type == DType::F32) {
      tile->recipe = emitter.recipes.size();
      emitter.recipes.push_back({operation, operands.vec(), place, tile->ir});
    }
  return result;
}

Tile strengthen(Emitter &emitter, const Tile &tile) {
  if (!tile.recipe || !isWeak(emitter, tile))
    return tile;
  auto weakTilesOf = [&](Value &operands) {
    return llvm::filter_to_vector(tilesOf(operands), [&](Tile *t) { return isWeak(emitter, *t); });
  };
  // A recipe comes after those of its operands, so this is an order in which to run them.
  std::map<size_t, std::optional<Tile>> needed;
  for (llvm::SmallVector<size_t> work{*tile.recipe}; !work.empty();) {
    size_t number = work.pop_back_val();
    Recipe &recipe = emitter.recipes[number];
    if (needed.try_emplace(number, recipe.wide).second && !recipe.wide)
      for (Tile *operand : weakTilesOf(recipe.operands))
        work.push_back(*operand->recipe);
  }
  llvm::SaveAndRestore inF64(emitter.defaultFloat, DType::F64);
  for (auto &[number, wide] : needed) {
    if (wide)
      continue;
    Recipe &recipe = emitter.recipes[number];
    Value operands = recipe.operands;
    for (Tile *operand : weakTilesOf(operands))
      *operand = *needed.at(*operand->recipe);
    Value result = recipe.operation(emitter, *operands.as<Tuple>());
    Tile made = *tilesOf(result)[recipe.place];
    made.recipe.reset();
    wide = cast(emitter, made, DType::F64);
    if (emitter.builder.getBlock() == emitter.entry) // All that follows can see it there.
      recipe.wide = wide;
  }
  return *needed.rbegin()->second;
}

} // namespace tilec::frontend
