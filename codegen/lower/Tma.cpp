//===- Tma.cpp - Moving boxes by TMA --------------------------------------===//
#include "codegen/lower/Tma.h"

#include "codegen/lower/Copies.h"
#include "codegen/lower/Hardware.h"
#include "codegen/lower/SharedAccess.h"
#include "dialects/sm/WgmmaPlan.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

/// A corner that is clamped to this is as far outside a narrow tensor as the true one.
constexpr int64_t far = manifest::maxNarrowExtent;

/// A plain buffer, which holds a vector, is one panel.
int64_t boxColumnsOf(sm::BufferType buffer) {
  return buffer.getSwizzle() ? buffer.panelColumns() : buffer.getShape()[0];
}

/// A window of a tensor, as TMA moves it: in boxes of one panel's width and `rows` rows.
class Boxes {
public:
  Boxes(Thread &thread, Operation *op, sm::BufferType buffer, int64_t rows) {
    Access access(op);
    manifest::Parameter wanted{manifest::Parameter::Kind::TensorMap,
                               static_cast<int>(argumentOf(access.view))};
    wanted.swizzleBytes = buffer.getSwizzle();
    wanted.axes = {factsOf(access.view).unitAxis};
    for (int axis : llvm::reverse(llvm::seq<int>(access.indices.size())))
      if (axis != wanted.axes[0])
        wanted.axes.push_back(axis);
    for (int axis : wanted.axes) {
      int along = access.window[axis];
      wanted.box.push_back(along < 0                    ? 1
                           : along == buffer.getInner() ? boxColumnsOf(buffer)
                                                        : rows);
      Int index = thread.integer(access.indices[axis]);
      index = isWithin(access.indices[axis], -far, far) ? index : index.clamped(-far, far);
      if (!isNonNegative(access.indices[axis]))
        signedAxes.push_back(axes.size());
      axes.push_back({axis, index.to(32), along});
    }
    map = thread.parameter(wanted, LLVM::LLVMPointerType::get(thread.b.getContext()));
  }

  /// The tensor map's coordinates of the element at `offset` in the window.
  template <typename Offsets>
  Values cornerAt(const Offsets &offset) const {
    Values corner;
    for (auto [axis, first, along] : axes)
      corner.push_back(along < 0 ? first : first + offset[along]);
    return corner;
  }

  /// The same for a copy whose map gives `mapped`, `skipped` elements before that one in its row.
  Values cornerAt(ArrayRef<int64_t> offset, const Mapped &mapped, int64_t skipped,
                  Builder &b) const {
    Values corner = cornerAt(offset);
    for (auto [coordinate, each] : llvm::zip_equal(corner, axes))
      if (Int index = mapped.indices[each.axis])
        coordinate = index.clamped(-far, far).to(32) + (&each == axes.begin() ? skipped : 0);
    if (mapped.passing)
      corner.back() = (mapped.passing > 0).select(b.wrap(corner.back()), b.i32(far));
    return corner;
  }

  Value map;
  SmallVector<size_t> signedAxes; ///< Those on which a corner may be negative.

private:
  struct Axis {
    int axis; ///< Of the tensor.
    Int first;
    int along;
  };
  SmallVector<Axis> axes;
};

/// Writes this warp's 16 rows of `registers` from `corner` on into the slab at `address`.
void writeSlab(Thread &thread, sm::BufferType slab, Int address, const sm::Layout &layout,
               ArrayRef<Value> registers, ArrayRef<int64_t> corner) {
  Builder &b = thread.b;
  auto pairAt = [&](int64_t row, int64_t column) {
    auto at = [&](int64_t i) {
      return registers[layout.registerAt({corner[0] + row, corner[1] + i})];
    };
    return Values{at(column), at(column + 1)};
  };
  Int lane = thread.lane;
  if (slab.elementBytes() == 2) {
    SharedAccess rows(b, slab, address, {lane % 16, lane / 16 * 8});
    for (int64_t column = 0; column < slab.getShape()[1]; column += 16) {
      Values words;
      for (int block = 0; block < 4; ++block)
        words.push_back(b.pack(pairAt(block % 2 * 8, column + block / 2 * 8))[0]);
      hardware::storeMatrices(b, rows.addressOf({0, column}), words);
    }
    return;
  }
  SharedAccess pairs(b, slab, address, {lane / 4, lane % 4 * 2});
  for (int64_t column = 0; column < slab.getShape()[1]; column += 8)
    for (int64_t row : {0, 8})
      b.store("shared", pairs.addressOf({row, column}), pairAt(row, column), b.boolean(true));
}

} // namespace

void loadBoxes(Thread &thread, sm::CopyOp copy, function_ref<Destination()> acquire) {
  // Their maps' loads are in flight together, and the producer has few registers.
  constexpr size_t mappedAtOnce = 4;
  Builder &b = thread.b;
  sm::BufferType type = copy.getBufferType();
  int inner = type.getInner();
  size_t rank = type.getShape().size();
  int64_t columns = type.getShape()[inner], allRows = type.getTile().getNumElements() / columns;
  int64_t wide = copy.getBoxShape()[inner], tall = llvm::product_of(copy.getBoxShape()) / wide;
  int64_t rows = std::min<int64_t>(tall, sm::maxBoxExtent);
  while (tall % rows)
    rows -= sm::swizzleRows;
  Boxes boxes(thread, copy, type, rows);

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

void lowerSend(Thread &thread, sm::SendOp send) {
  Builder &b = thread.b;
  auto staging = send.getStaging().getDefiningOp<sm::StoreStagingOp>();
  sm::BufferType slab = staging.getType().getBuffer();
  Boxes boxes(thread, send, slab, sm::wgmmaWarpRows);
  Placement placement = thread.placementOf(send.getValue());
  Values registers = thread.get(send.getValue());
  Ints origin = thread.warpOriginIn(placement);
  int64_t slots = staging.getSlots(), sent = 0;
  Int first = thread.sharedBase + *staging.getOffset() + thread.warp * (slots * slab.bytes());
  for (int64_t index = 0; index < placement.numRegisters(); ++index) {
    sm::Coordinates corner = placement.offsetOf(index);
    if (corner[0] % sm::wgmmaWarpRows || corner[1] % slab.getShape()[1])
      continue;
    Int address = first + sent++ % slots * slab.bytes();
    hardware::awaitStores(b, slots - 1);
    hardware::syncWarp(b);
    writeSlab(thread, slab, address, placement.layout, registers, corner);
    hardware::fenceProxy(b);
    hardware::syncWarp(b);
    b.when(hardware::elected(b), [&] {
      Values at = boxes.cornerAt(Ints{origin[0] + corner[0], origin[1] + corner[1]});
      Int isInside = b.boolean(true);
      for (size_t axis : boxes.signedAxes)
        isInside = isInside & (b.wrap(at[axis]) >= 0);
      hardware::storeBox(b, address, boxes.map, at, send.getAdds(), isInside);
    });
  }
}

} // namespace tilec::codegen
