//===- SharedMemory.cpp - Lowers buffers, and accesses to them ------------===//
#include "codegen/lower/Cluster.h"
#include "codegen/lower/Hardware.h"
#include "codegen/lower/SharedAccess.h"
#include "passes/analysis/Facts.h"

using namespace mlir;

namespace tilec::codegen {

/// A swizzle XORs each address's bits from 7 up into those from 4 up.
constexpr int swizzleShift = 3;

Int offsetIn(Builder &b, sm::BufferType type, ArrayRef<Int> coordinates) {
  Int row = b.i32(0), column = coordinates[type.getInner()];
  for (auto [axis, extent] : llvm::enumerate(type.getShape()))
    if (static_cast<int>(axis) != type.getInner())
      row = row * extent + coordinates[axis];
  if (!type.getSwizzle())
    return (row * type.getShape()[type.getInner()] + column) * type.elementBytes();
  return column / type.panelColumns() * type.panelBytes() + row * type.getSwizzle() +
         column % type.panelColumns() * type.elementBytes();
}

SharedAccess::SharedAccess(Builder &b, sm::BufferType type, Int base, Ints origin)
    : b(b), type(type), base(base), start(offsetIn(b, type, origin)), origin(std::move(origin)),
      swizzledBits(std::max(type.getSwizzle() - sm::vectorBytes, 0)) {
  start = start ^ (start >> swizzleShift & swizzledBits);
}

// The swizzle is linear over GF(2), so the thread's part is applied once, above. The register's
// part is a constant: an XOR for the three bits that the swizzle changes, and an addend.
Int SharedAccess::addressOf(ArrayRef<int64_t> offset) const {
  int64_t bytes = type.offsetOf(offset);
  return base + (start ^ ((bytes ^ bytes >> swizzleShift) & swizzledBits)) +
         (bytes & ~swizzledBits);
}

SmallVector<Run> SharedAccess::runsOf(const Placement &placement) const {
  int inner = type.getInner();
  int64_t width = std::min(placement.layout.runAlong(inner), sm::vectorBytes / type.elementBytes());
  while (placement.shape[inner] % width || type.getShape()[inner] % width)
    width /= 2;
  return placement.runs(inner, width);
}

Int SharedAccess::isInside(const Placement &placement, int64_t index) const {
  Int inside = b.boolean(true);
  sm::Coordinates offset = placement.offsetOf(index);
  for (auto [axis, extent] : llvm::enumerate(placement.shape))
    if (placement.isPadded(axis))
      inside = inside & (origin[axis] < extent - offset[axis]);
  return inside;
}

void SharedAccess::write(const Placement &placement, ArrayRef<Value> registers, Int active) const {
  for (const Run &run : runsOf(placement))
    b.storeShared(addressOf(placement.offsetOf(run[0])),
                  llvm::map_to_vector(run, [&](int64_t index) { return registers[index]; }),
                  active & isInside(placement, run[0]));
}

Values SharedAccess::read(const Placement &placement, const Run &run) const {
  Type element = type.getTile().getElementType();
  Values words =
      b.load("shared", addressOf(placement.offsetOf(run[0])), run.size() * type.elementBytes(),
             isInside(placement, run[0]), b.pack(Values(run.size(), b.zero(element))));
  return b.unpack(words, element, run.size());
}

/// Whether four lanes take turns with the bytes of each vector, as with an operand's packed pairs.
static bool dealsBytes(sm::BufferType type, const Placement &placement) {
  int inner = type.getInner();
  auto has = [&](const sm::Digits &digits, int64_t stride) {
    return llvm::is_contained(digits, sm::Digit{inner, stride});
  };
  const sm::Layout &layout = placement.layout;
  return type.elementBytes() == 1 && type.getShape()[inner] % sm::vectorBytes == 0 &&
         !placement.isPadded(inner) && has(layout.lanes, 1) && has(layout.lanes, 2) &&
         has(layout.registers, 4) && has(layout.registers, 8);
}

/// Each lane reads whole vectors, and keeps its byte of each word.
Values SharedAccess::readDealt(const Placement &placement) const {
  constexpr int wordBytes = 4;
  int inner = type.getInner();
  Ints first = origin;
  first[inner] = first[inner] & -sm::vectorBytes;
  SharedAccess vectors(b, type, base, first);
  Int shift = origin[inner] % wordBytes * 8;
  Values registers(placement.numRegisters());
  for (int64_t index : llvm::seq(placement.numRegisters())) {
    sm::Coordinates at = placement.offsetOf(index);
    if (at[inner] % sm::vectorBytes)
      continue;
    for (Value word : b.load("shared", vectors.addressOf(at), sm::vectorBytes,
                             isInside(placement, index), Values(wordBytes, b.i32(0)))) {
      registers[placement.layout.registerAt(at)] =
          b.bitcast((b.wrap(word) >> shift).to(type.getTile().getElementTypeBitWidth()),
                    type.getTile().getElementType());
      at[inner] += wordBytes;
    }
  }
  return registers;
}

Values SharedAccess::read(const Placement &placement) const {
  if (dealsBytes(type, placement))
    return readDealt(placement);
  Values registers(placement.numRegisters());
  for (const Run &run : runsOf(placement))
    for (auto [index, value] : llvm::zip(run, read(placement, run)))
      registers[index] = value;
  return registers;
}

/// Zeroes the part of a buffer that lies beyond `shape`, an element at a time.
static void zeroPadding(Thread &thread, Value buffer, ArrayRef<int64_t> shape) {
  Builder &b = thread.b;
  auto type = cast<sm::BufferType>(buffer.getType());
  auto zeroOne = [&](Int rest, const Values &) {
    Ints at(shape.size());
    Int isPadding = b.boolean(false);
    for (size_t axis : llvm::reverse(llvm::seq(shape.size()))) {
      at[axis] = rest % type.getShape()[axis];
      rest = rest / type.getShape()[axis];
      isPadding = isPadding | (at[axis] >= shape[axis]);
    }
    Int address = SharedAccess(b, type, thread.integer(buffer), at)
                      .addressOf(sm::Coordinates(shape.size(), 0));
    b.storeShared(address, b.zero(type.getTile().getElementType()), isPadding);
    return Values();
  };
  b.loop(thread.id, b.i32(type.getTile().getNumElements()), b.i32(thread.numWarps * sm::warpSize),
         {}, zeroOne);
}

static Values lowerGather(Thread &thread, sm::GatherOp gather) {
  Builder &b = thread.b;
  sm::BufferType type = gather.getBuffer().getType();
  Type element = type.getTile().getElementType();
  auto indices = llvm::map_to_vector(gather.getIndices(), [&](Value v) { return thread.get(v); });
  Values registers(thread.placementOf(gather).numRegisters());
  for (auto [number, value] : llvm::enumerate(registers)) {
    Int inside = b.boolean(true);
    Ints at;
    for (auto [all, extent] : llvm::zip(indices, type.getShape())) {
      Int index = b.wrap(all[number % all.size()]);
      inside = inside & index.isIndexInto(extent);
      at.push_back(index.to(32));
    }
    Values words = b.load("shared", thread.integer(gather.getBuffer()) + offsetIn(b, type, at),
                          type.elementBytes(), inside, b.pack(b.zero(element)));
    value = b.unpack(words, element, 1)[0];
  }
  return registers;
}

/// Writes the elements from `corner` on that fit the buffer, one by one.
static void writePart(Thread &thread, sm::WriteOp write, ArrayRef<int64_t> corner) {
  Builder &b = thread.b;
  Placement placement = thread.placementOf(write.getSource());
  sm::BufferType type = write.getBuffer().getType();
  Ints origin = thread.originIn(placement);
  for (auto [first, skipped] : llvm::zip(origin, corner))
    first = first - skipped;
  SharedAccess access(b, type, thread.integer(write.getBuffer()), origin);
  Int owns = thread.ownsElements(placement);
  for (auto [index, value] : llvm::enumerate(thread.get(write.getSource()))) {
    sm::Coordinates offset = placement.offsetOf(index);
    Int active = owns;
    for (auto [first, step, extent] : llvm::zip(origin, offset, type.getShape()))
      active = active & (first + step).isIndexInto(extent);
    b.storeShared(access.addressOf(offset), value, active);
  }
}

/// In a buffer, a scalar is a tile of one element.
static Placement placementIn(Thread &thread, Value value) {
  Placement placement = thread.placementOf(value);
  if (placement.shape.empty())
    placement.shape = {1};
  return placement;
}

bool lowerSharedMemory(Thread &thread, Operation *op) {
  Builder &b = thread.b;
  if (auto alloc = dyn_cast<sm::AllocOp>(op)) {
    thread.set(alloc, {thread.sharedBase + alloc.getOffset().value_or(0)});
  } else if (op->hasAttr(signalName)) {
    lowerSignallingWrite(thread, cast<sm::WriteOp>(op));
  } else if (auto part = dyn_cast<sm::WriteOp>(op); part && part.getCorner()) {
    writePart(thread, part, *part.getCorner());
  } else if (auto write = dyn_cast<sm::WriteOp>(op)) {
    Placement placement = placementIn(thread, write.getSource());
    sm::BufferType type = write.getBuffer().getType();
    SharedAccess(b, type, thread.integer(write.getBuffer()), thread.originIn(placement))
        .write(placement, thread.get(write.getSource()), thread.ownsElements(placement));
    if (type.getShape() != ArrayRef(placement.shape))
      zeroPadding(thread, write.getBuffer(), placement.shape);
  } else if (auto read = dyn_cast<sm::ReadOp>(op)) {
    Placement placement = placementIn(thread, read);
    sm::BufferType type = read.getBuffer().getType();
    if (read.getReshape())
      type = sm::BufferType::plain(placement.shape, getElementTypeOrSelf(read.getType()));
    thread.set(read,
               SharedAccess(b, type, thread.integer(read.getBuffer()), thread.originIn(placement))
                   .read(placement));
  } else if (auto gather = dyn_cast<sm::GatherOp>(op)) {
    thread.set(gather, lowerGather(thread, gather));
  } else if (auto barrier = dyn_cast<sm::BarrierOp>(op)) {
    if (barrier.getProxy())
      hardware::fenceProxy(b);
    if (b.cluster > 1) {
      hardware::arriveInCluster(b, /*orders=*/true);
      hardware::awaitCluster(b);
    } else { // Barrier 0 is for the whole block, a producer included.
      hardware::syncThreads(b, b.i32(1), thread.numWarps * sm::warpSize);
    }
  } else {
    return false;
  }
  return true;
}

} // namespace tilec::codegen
