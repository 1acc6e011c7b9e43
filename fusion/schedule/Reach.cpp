//===- Reach.cpp - How an access moves through memory ---------------------===//
#include "fusion/schedule/Reach.h"

#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Sizes.h"
#include "support/StableSort.h"

#include <cmath>

using namespace mlir;

namespace tilec::fusion {

/// The `n` of `x[table[axis // n], axis % n]`, or 0.
static int64_t pageOf(Pool &pool, Term access, Term axis) {
  for (Term index : access->indices()) {
    for (Term term : index->varies(axis) && !index->reads ? expand(index).atoms() : Terms())
      if (term->is<arith::FloorDivSIOp>() && (*term)[0] == axis && (*term)[1]->integer() &&
          index == pool.subtract(axis, pool.multiply(term, (*term)[1])))
        return (*term)[1]->integer().value_or(0);
  }
  return 0;
}

Reach::Reach(Pool &pool, Term access, Measure &measure)
    : access(access), isTemporary(pool.tensorOf(access) >= std::ssize(pool.signature.arguments)) {
  const View &view = pool.view(access->number);
  SmallVector<double> strides = measure.stridesOf(view.tensor);
  auto bytes = static_cast<double>(bytesOf(access));
  auto isWholeVectors = [&](double count) {
    return std::fmod(count * bytes, sm::vectorBytes) == 0;
  };
  auto valueOf = [&](Term term) { return static_cast<double>(measure.valueOf(term)); };
  auto add = [&](Move move) {
    move.isAligned = isWholeVectors(move.step) || measure.extentOf(move.axis) == 1;
    Move *known = llvm::find_if(moves, [&](const Move &each) { return each.axis == move.axis; });
    if (known == moves.end())
      return moves.push_back(move);
    known->isAffine &= move.isAffine;
    known->isAligned &= move.isAligned;
    known->isWindow = false;
    known->step = known->isAffine ? known->step + move.step : std::min(known->step, move.step);
  };
  double offset = 0;
  span = bytes;
  for (auto [start, stride] : llvm::zip(view.start, strides))
    offset += valueOf(start) * stride;
  for (auto [place, index, axis] : llvm::enumerate(access->indices(), view.axes)) {
    double stride = axis.along < 0 ? 0 : strides[axis.along] * std::abs(valueOf(axis.step));
    span *= std::max(valueOf(axis.extent), 1.0);
    Affine form = affineOf(pool, index);
    bool isViewed = isKnownAtLaunch(form.start) && isInRange(pool, index, axis.extent);
    int units = 0;
    for (auto [moving, step] : form.steps) {
      double by = isKnownAtLaunch(step) ? valueOf(step) : sm::sectorBytes;
      // Backwards, the elements still share sectors, but make no vector.
      add({moving, std::abs(by) * stride, by > 0 || stride > 1, by == 1 || (isViewed && by > 0),
           static_cast<int>(place)});
      units += std::abs(by) == 1;
    }
    sharesIndex |= units > 1 || (form.steps.size() > 1 && !isViewed);
    for (Term moving : form.start->free) {
      add({moving, form.start->reads ? std::max(stride, sm::sectorBytes / bytes) : stride, false,
           false, static_cast<int>(place)});
      sharesIndex |= !form.start->reads && form.start->free.size() + form.steps.size() > 1;
    }
    offset += valueOf(form.start) * stride;
    startsAligned &= isWholeVectors(stride) || isKnownAtLaunch(form.start);
  }
  startsAligned &= isWholeVectors(offset);
  llvm::erase_if(moves, [](const Move &move) { return move.step == 0; });
  for (Move &move : moves)
    move.page = move.isAffine ? 0 : pageOf(pool, access, move.axis);
  stableSort(moves, [&](const Move &a, const Move &b) {
    return std::pair(a.step, -measure.extentOf(a.axis)) <
           std::pair(b.step, -measure.extentOf(b.axis));
  });
  findRun(measure);
  auto moving = llvm::map_to_vector(moves, std::mem_fn(&Move::axis));
  double each = moves.empty() ? 1 : std::min(moves[0].step, sm::sectorBytes / bytes);
  footprint = std::min(measure.elements(moving) * bytes * each, span);
}

void Reach::findRun(Measure &measure) {
  double next = 1;
  for (const Move &move : moves) {
    if (measure.extentOf(move.axis) == 1 || move.step < next)
      continue;
    if (move.step > next || !move.isAffine || (!run.empty() && move.index != find(run[0])->index))
      return;
    run.push_back(move.axis);
    // Only whole axes of compile-time extent join the next one in a tile.
    int64_t extent = move.axis->extent()->integer().value_or(0);
    if (!llvm::isPowerOf2_64(extent))
      return;
    next *= static_cast<double>(extent);
  }
}

const Move *Reach::find(Term axis) const {
  const Move *found = llvm::find_if(moves, [&](const Move &move) { return move.axis == axis; });
  return found == moves.end() ? nullptr : found;
}

bool Reach::isAlignedBeside(ArrayRef<Term> inside) const {
  return startsAligned && llvm::all_of(moves, [&](const Move &move) {
           return move.isAligned || llvm::is_contained(inside, move.axis);
         });
}

Term loadedBy(Term operand) {
  if (operand->is<arith::SelectOp>() && (!(*operand)[0]->reads || isLengthTest((*operand)[0])) &&
      ((*operand)[2]->real() == 0.0 || (*operand)[2]->integer() == 0))
    operand = (*operand)[1];
  return operand->kind == Kind::Read ? operand : nullptr;
}

bool startsRowsOf(Term read, Term wider) {
  if (read->kind != Kind::Read || wider->kind != Kind::Read || read->number != wider->number ||
      read->indices().empty() ||
      ArrayRef(read->operands).drop_back() != ArrayRef(wider->operands).drop_back())
    return false;
  auto widthOf = [](Term column) {
    return column->kind == Kind::Axis ? column->extent()->integer() : std::nullopt;
  };
  std::optional<int64_t> width = widthOf(read->indices().back());
  return width && width < widthOf(wider->indices().back());
}

} // namespace tilec::fusion
