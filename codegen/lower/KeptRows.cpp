//===- KeptRows.cpp - A gather whose rows stay the same round a loop ------===//
#include "codegen/lower/KeptRows.h"

#include "codegen/lower/Hardware.h"
#include "codegen/lower/SharedAccess.h"
#include "dialects/sm/WgmmaPlan.h"
#include "passes/analysis/Facts.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

/// That share a row. With more, each has too many rows for its registers.
constexpr int lanes = 4;

} // namespace

bool keepsRows(sm::CopyOp copy) {
  auto loop = dyn_cast<scf::ForOp>(copy->getParentOp());
  sm::BufferType type = copy.getBufferType();
  int unit = factsOf(copy.getView()).unitAxis;
  if (!loop || !copy.isMapped() || copy.isMasked() || type.getShape().size() != 2 ||
      type.getInner() != 1 || unit < 0 || llvm::is_contained(copy.getGatheredAxes(), unit) ||
      copy.getWindow()[unit] != 1 || llvm::count(copy.getWindow(), 1) != 1)
    return false;
  int64_t columns = type.getShape()[1];
  if (type.getShape()[0] > sm::mostKeptRows || copy.getBoxShape()[1] != columns ||
      columns * type.elementBytes() % (lanes * sm::vectorBytes) != 0)
    return false;
  SetVector<Value> used;
  getUsedValuesDefinedAbove(copy.getMap(), used);
  for (auto [axis, index] : llvm::enumerate(copy.getIndices()))
    if (static_cast<int>(axis) != unit)
      used.insert(index);
  return llvm::all_of(used, [&](Value value) { return loop.isDefinedOutsideOfLoop(value); });
}

void startKeptRows(Thread &thread, sm::CopyOp copy, Int address, function_ref<Team()> team) {
  Builder &b = thread.b;
  sm::BufferType type = copy.getBufferType();
  int64_t bytes = type.elementBytes(), width = sm::vectorBytes / bytes;
  int64_t height = type.getShape()[0], columns = type.getShape()[1];

  OpBuilder::InsertPoint inLoop = b.saveInsertionPoint();
  b.setInsertionPoint(inLoop.getBlock()->getParentOp());
  Team movers = team();
  int64_t step = movers.size / lanes;
  Ints first{movers.member / lanes, movers.member % lanes * width};
  std::vector<SourceRow> rows;
  for (int64_t top = 0; top < height; top += step) {
    Ints at{first[0] + top, first[1]};
    SourceRow &row = rows.emplace_back(locateRow(thread, copy, at, evaluateMap(thread, copy, at)));
    row.address = row.address + first[1].zeroExtended(64) * bytes;
  }
  b.restoreInsertionPoint(inLoop);

  int unit = factsOf(copy.getView()).unitAxis;
  Int start = thread.integer(copy.getIndices()[unit]);
  Int isWhole = start.isIndexInto((extentOf(thread, copy, unit) - (columns - 1)).max(0));
  b.when(isWhole, [&] {
    SharedAccess buffer(b, type, address, first);
    for (auto [number, row] : llvm::enumerate(rows)) {
      int64_t top = static_cast<int64_t>(number) * step;
      Int exists = top + step <= height ? b.boolean(true) : first[0] < height - top;
      for (int64_t column = 0; column < columns; column += lanes * width)
        hardware::startCopy(b, buffer.addressOf({top, column}),
                            row.address + start * bytes + column * bytes,
                            row.isInside ^ b.boolean(true), exists);
    }
  });
  b.when(isWhole ^ b.boolean(true), [&] { startVectors(thread, copy, address, movers); });
}

} // namespace tilec::codegen
