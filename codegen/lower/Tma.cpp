//===- Tma.cpp - Moving boxes by TMA --------------------------------------===//
#include "codegen/lower/Tma.h"

#include "codegen/lower/Hardware.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

/// A corner that is clamped to this is as far outside a narrow tensor as the true one.
constexpr int64_t far = manifest::maxNarrowExtent;

/// A plain buffer is one panel.
int64_t boxColumnsOf(sm::BufferType buffer) {
  return buffer.getSwizzle() ? buffer.panelColumns() : buffer.getShape()[buffer.getInner()];
}

} // namespace

Ints startOf(Thread &thread, Operation *op) {
  Ints start;
  for (Value index : Access(op).indices) {
    Int wide = thread.integer(index);
    start.push_back((isWithin(index, -far, far) ? wide : wide.clamped(-far, far)).to(32));
  }
  return start;
}

Boxes::Boxes(Thread &thread, Operation *op, const Ints &start, ArrayRef<int64_t> box, int swizzle) {
  Access access(op);
  manifest::Parameter wanted{manifest::Parameter::Kind::TensorMap,
                             static_cast<int>(argumentOf(access.view))};
  wanted.swizzleBytes = swizzle;
  wanted.axes = {factsOf(access.view).unitAxis};
  auto copy = dyn_cast<sm::CopyOp>(op);
  ArrayRef<int64_t> heights =
      copy ? copy.getHeights().value_or(ArrayRef<int64_t>()) : ArrayRef<int64_t>();
  if (!heights.empty())
    llvm::append_range(wanted.axes, *copy.getStacks());
  for (int axis : llvm::reverse(llvm::seq<int>(access.indices.size())))
    if (!llvm::is_contained(wanted.axes, axis))
      wanted.axes.push_back(axis);
  for (auto [place, axis] : llvm::enumerate(wanted.axes)) {
    int along = access.window[axis];
    bool isStacked = 0 < place && place <= heights.size();
    wanted.box.push_back(int(isStacked ? heights[place - 1] : along < 0 ? 1 : box[along]));
    if (!isNonNegative(access.indices[axis]))
      signedAxes.push_back(axes.size());
    axes.push_back({axis, start[axis], along});
  }
  map = thread.parameter(wanted, LLVM::LLVMPointerType::get(thread.b.getContext()));
}

Values Boxes::cornerAt(ArrayRef<int64_t> offset, const Mapped &mapped, int64_t skipped,
                       Builder &b) const {
  Values corner = cornerAt(offset);
  for (auto [coordinate, each] : llvm::zip_equal(corner, axes))
    if (Int index = mapped.indices[each.axis])
      coordinate = index.clamped(-far, far).to(32) + (&each == axes.begin() ? skipped : 0);
  if (mapped.passing)
    corner.back() = (mapped.passing > 0).select(b.wrap(corner.back()), b.i32(far));
  return corner;
}

void loadBoxes(Thread &thread, sm::CopyOp copy, function_ref<Destination()> acquire) {
  // Their maps' loads are in flight together, and the producer has few registers.
  constexpr size_t mappedAtOnce = 4;
  Builder &b = thread.b;
  sm::BufferType type = copy.getBufferType();
  int inner = type.getInner();
  size_t rank = type.getShape().size();
  int64_t columns = type.getShape()[inner], allRows = type.getTile().getNumElements() / columns;
  int64_t wide = copy.getBoxShape()[inner], tall = copy.getBoxRows();
  int64_t rows = copy.getStacks() ? tall : std::min<int64_t>(tall, sm::maxBoxExtent);
  while (tall % rows)
    rows -= sm::swizzleRows;
  sm::Coordinates box(rank, rows);
  box[inner] = boxColumnsOf(type);
  Boxes boxes(thread, copy, startOf(thread, copy), box, type.getSwizzle());

  // An unmapped window is one part. Each part of a mapped one is as tall as a box.
  int64_t partRows = copy.isMapped() ? rows : allRows;
  SmallVector<sm::Coordinates> parts;
  sm::Coordinates at(2);
  for (at[1 - inner] = 0; at[1 - inner] < allRows; at[1 - inner] += partRows)
    for (at[inner] = 0; at[inner] < columns; at[inner] += wide)
      parts.push_back(at);
  Destination to;
  for (size_t first = 0; first < parts.size(); first += mappedAtOnce) {
    ArrayRef<sm::Coordinates> batch = ArrayRef(parts).drop_front(first).take_front(mappedAtOnce);
    auto places = llvm::map_to_vector(batch, [&](const sm::Coordinates &part) {
      return evaluateMap(thread, copy, {b.i32(part[0]), b.i32(part[1])});
    });
    if (first == 0) {
      to = acquire();
      // What lies outside the tensor arrives as zeros, and counts.
      hardware::arriveExpecting(b, to.signal, type.bytes());
    }
    for (auto [part, place] : llvm::zip_equal(batch, places))
      for (int64_t column = 0; column < wide; column += boxColumnsOf(type))
        for (int64_t row = 0; row < partRows; row += rows) {
          at[inner] = part[inner] + column;
          at[1 - inner] = part[1 - inner] + row;
          hardware::loadBox(b, to.buffer + type.offsetOf(ArrayRef(at).take_front(rank)), boxes.map,
                            boxes.cornerAt(at, place, column, b), to.signal);
        }
  }
}

void prefetchBoxes(Thread &thread, sm::PrefetchOp prefetch) {
  Builder &b = thread.b;
  ArrayRef<int64_t> shape = prefetch.getShape();
  SmallVector<int64_t> box, counts;
  for (int64_t extent : shape)
    counts.push_back(
        llvm::divideCeil(extent, box.emplace_back(std::min<int64_t>(extent, sm::maxBoxExtent))));
  Boxes boxes(thread, prefetch, startOf(thread, prefetch), box, /*swizzle=*/0);
  auto start = [&](Int number, const Values &) {
    Ints offset;
    for (auto [extent, count] : llvm::zip_equal(box, counts)) {
      offset.push_back(number % count * extent);
      number = number / count;
    }
    hardware::prefetchBox(b, boxes.map, boxes.cornerAt(offset));
    return Values();
  };
  b.loop(b.i32(0), b.i32(llvm::product_of(counts)), b.i32(1), {}, start);
}

} // namespace tilec::codegen
