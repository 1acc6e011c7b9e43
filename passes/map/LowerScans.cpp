//===- LowerScans.cpp - Split a scan where warps share its axis -----------===//
//
// The digits below an axis's lowest warp digit make a span, which one warp holds
// and scans. Only the spans' totals go through shared memory. They are scanned in
// a layout that has no warp digit on the axis, and each span takes the one before:
//
//   a b | c d | e f  =>  a ab | c cd | e ef  =>  a ab | abc abcd | abcde abcdef
//                  totals: ab     cd     ef              ab           abcd
//
// Padding lies at an axis's end, where it harms only a reversed scan. That one is
// turned round by gathers, and runs forwards.
//
// Skips: a scan that is within warps already.
//
//===----------------------------------------------------------------------===//
#include "passes/map/LowerScans.h"

#include "dialects/tile/Scans.h"

using namespace mlir;

namespace tilec {
namespace {

/// Each element's coordinate along `axis`, in a tile of the shape and layout of `like`.
Value coordinate(ImplicitLocOpBuilder &b, Value like, int axis) {
  return tile::IotaOp::create(b, cast<RankedTensorType>(like.getType()).clone(b.getI64Type()),
                              axis);
}

Value filled(ImplicitLocOpBuilder &b, Value like, int64_t number) {
  return tile::SplatOp::create(b, like.getType(), arith::ConstantIntOp::create(b, number, 64));
}

/// Gathers from each of `tiles` at `positions` along `axis`, into the layout of those.
SmallVector<Value> takeAlong(ImplicitLocOpBuilder &b, ValueRange tiles, Value positions, int axis) {
  auto type = cast<RankedTensorType>(positions.getType());
  auto indices = llvm::map_to_vector(llvm::seq<int>(type.getRank()), [&](int each) {
    return each == axis ? positions : coordinate(b, positions, each);
  });
  return llvm::map_to_vector(tiles, [&](Value tile) -> Value {
    return tile::GatherOp::create(b, type.clone(getElementTypeOrSelf(tile)), tile, indices);
  });
}

/// A layout in which each warp holds whole lines along `axis`.
sm::Layout withinWarps(ArrayRef<int64_t> shape, int axis, int numWarps) {
  SmallVector<int64_t> lines(shape);
  lines[axis] = 1;
  int64_t length = llvm::PowerOf2Ceil(shape[axis]);
  if (2 * llvm::product_of(lines) < numWarps * sm::warpSize)
    return sm::Layout::blocked(shape, axis, llvm::divideCeilSigned(length, sm::warpSize), numWarps);
  // With lines enough for all, a thread takes whole ones.
  sm::Layout layout = sm::Layout::blocked(lines, shape.size() - 1, 1, numWarps);
  sm::appendDigits(layout.registers, axis, 1, shape[axis]);
  return layout;
}

SmallVector<Value> scanned(ImplicitLocOpBuilder &b, tile::ScanOp like, ValueRange tiles,
                           bool reverse) {
  int axis = like.getAxis();
  int64_t extent = tile::shapeOf(tiles[0].getType())[axis], span = warpSpanOf(tiles[0], axis);
  int64_t covered = sm::layoutOf(tiles[0].getType()).covered(axis);
  if (reverse && covered > extent) {
    Value own = coordinate(b, tiles[0], axis);
    Value opposite = arith::SubIOp::create(b, filled(b, own, extent - 1), own);
    return takeAlong(b, scanned(b, like, takeAlong(b, tiles, opposite, axis), false), opposite,
                     axis);
  }
  tile::ScanOp local = tile::scanLike(b, like, tiles, axis);
  local.setReverse(reverse);
  if (span < covered)
    local->setAttr(scanSpanName, b.getI64IntegerAttr(span));
  SmallVector<Value> results(local.getResults());
  if (span >= extent)
    return results;

  auto totals = llvm::map_to_vector(
      results, [&](Value tile) { return pickFromSpans(b, tile, axis, reverse ? 0 : span - 1); });
  Value own = coordinate(b, totals[0], axis);
  ArrayRef<int64_t> shape = tile::shapeOf(own.getType());
  sm::Layout gathered = withinWarps(shape, axis, sm::numWarpsOf(like));
  for (Value &total : totals)
    total = sm::ConvertOp::create(b, sm::withLayout(total.getType(), gathered), total);
  Value previous = arith::AddIOp::create(b, own, filled(b, own, reverse ? 1 : -1));
  SmallVector<Value> before = takeAlong(b, scanned(b, like, totals, reverse), previous, axis);

  auto repeated = [&](Value tile) -> Value {
    Type type = cast<RankedTensorType>(tiles[0].getType()).clone(getElementTypeOrSelf(tile));
    return sm::RepeatOp::create(b, type, tile, axis, span);
  };
  Value isLater = repeated(arith::CmpIOp::create(b, arith::CmpIPredicate::ne, own,
                                                 filled(b, own, reverse ? shape[axis] - 1 : 0)));
  SmallVector<Value> wholes =
      tile::combine(b, like, llvm::map_to_vector(before, repeated), results);
  for (auto [result, whole] : llvm::zip(results, wholes))
    result = arith::SelectOp::create(b, isLater, whole, result);
  return results;
}

} // namespace

int64_t warpSpanOf(Value tile, int axis) {
  const sm::Layout &layout = sm::layoutOf(tile.getType());
  int64_t span = layout.covered(axis);
  for (const sm::Digit &digit : layout.warps)
    if (digit.axis == axis)
      span = std::min(span, digit.stride);
  return span;
}

Value pickFromSpans(ImplicitLocOpBuilder &b, Value tile, int axis, int64_t place) {
  int64_t span = warpSpanOf(tile, axis);
  sm::Layout layout = sm::layoutOf(tile.getType());
  for (sm::Digit &digit : llvm::concat<sm::Digit>(layout.registers, layout.lanes, layout.warps))
    if (digit.axis == axis)
      digit = {digit.stride < span ? -1 : axis, digit.stride / span, digit.radix};
  llvm::erase_if(layout.registers, [](const sm::Digit &digit) { return digit.copies(); });
  SmallVector<int64_t> shape(tile::shapeOf(tile.getType()));
  shape[axis] = llvm::divideCeilSigned(shape[axis], span);
  Type type = sm::withLayout(tile::typeOf(shape, getElementTypeOrSelf(tile)), layout);
  return sm::PickOp::create(b, type, tile, axis, span, place);
}

void lowerScan(tile::ScanOp scan) {
  ImplicitLocOpBuilder b(scan.getLoc(), scan);
  scan.replaceAllUsesWith(scanned(b, scan, scan.getSources(), scan.getReverse()));
  scan.erase();
}

} // namespace tilec
