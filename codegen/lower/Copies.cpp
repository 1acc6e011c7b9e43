//===- Copies.cpp - Copies and conversions by threads ---------------------===//
#include "codegen/lower/Copies.h"

#include "codegen/lower/GlobalAccess.h"
#include "codegen/lower/Hardware.h"
#include "passes/analysis/Facts.h"

#include <numeric>

using namespace mlir;

namespace tilec::codegen {
namespace {

/// A few rows at a time, in a loop, so that a large window takes few registers.
void copyWindow(Thread &thread, sm::CopyOp op, Int address) {
  constexpr int64_t accessesInFlight = 16;
  Builder &b = thread.b;
  Access access(op);
  sm::BufferType type = op.getBufferType();
  sm::Coordinates chunk(type.getShape());
  int outer = type.getInner() == 0 ? chunk.size() - 1 : 0;
  int64_t budget = thread.numWarps * sm::warpSize * accessesInFlight;
  // Whole periods of the swizzle, so that moving on by a chunk only adds to each address.
  while (llvm::product_of(chunk) > budget * std::min<int64_t>(access.vectorWidth(), 2) &&
         chunk[outer] % (2 * sm::swizzleRows) == 0)
    chunk[outer] /= 2;
  Placement placement(
      sm::Layout::blocked(chunk, type.getInner(), access.vectorWidth(), thread.numWarps), chunk);
  Ints origin = thread.originIn(placement);
  Int owns = thread.ownsElements(placement);
  b.loop(b.i32(0), b.i32(type.getShape()[outer]), b.i32(chunk[outer]), {},
         [&](Int row, const Values &) {
           Ints moved = origin, corner(origin.size(), b.i32(0));
           moved[outer] = moved[outer] + row;
           corner[outer] = row;
           GlobalAccess from(thread, op, placement, moved, {}, owns);
           SharedAccess to(b, type, address + offsetIn(b, type, corner), origin);
           if (op.getEngine() == sm::Engine::Pipeline)
             from.startCopy(to, owns);
           else
             to.write(placement,
                      from.load(Values(placement.numRegisters(), b.zero(access.element))), owns);
           return Values();
         });
}

/// Calls `visit` in a loop over this thread's rows of a buffer, with the coordinates of its first
/// vector there, and how far on along the row each of its vectors lies. If the team can be kept
/// busy, only `fewestLanes` share a row, so that each works the row's address out for several.
void forEachRow(Builder &b, sm::BufferType type, int64_t width, Team team, int64_t fewestLanes,
                function_ref<void(const Ints &, ArrayRef<int64_t>)> visit) {
  constexpr int64_t mostInARow = 8;
  int inner = type.getInner();
  int64_t columns = type.getShape()[inner], rows = type.getTile().getNumElements() / columns;
  int64_t vectors = columns / width, lanes = std::gcd(vectors, fewestLanes);
  while (vectors % (2 * lanes) == 0 && team.size % (2 * lanes) == 0 &&
         (rows * lanes < team.size || vectors / lanes > mostInARow))
    lanes *= 2;
  SmallVector<int64_t> offsets;
  for (int64_t column = 0; column < columns; column += lanes * width)
    offsets.push_back(column);
  b.loop(team.member / lanes, b.i32(rows), b.i32(team.size / lanes), {},
         [&](Int row, const Values &) {
           Ints at(type.getShape().size());
           at[inner] = team.member % lanes * width;
           for (int axis : llvm::reverse(llvm::seq<int>(at.size())))
             if (axis != inner) {
               at[axis] = axis > (inner == 0) ? row % type.getShape()[axis] : row;
               row = row / type.getShape()[axis];
             }
           visit(at, offsets);
           return Values();
         });
}

sm::Coordinates alongRow(sm::BufferType type, int64_t columns) {
  sm::Coordinates offset(type.getShape().size(), 0);
  offset[type.getInner()] = columns;
  return offset;
}

/// The index on one of the tensor's axes of the element that a copy puts `at`.
Int indexOn(Thread &thread, const Access &access, int axis, const Ints &at, const Mapped &mapped) {
  if (mapped.indices[axis])
    return mapped.indices[axis];
  int along = access.window[axis];
  return thread.integer(access.indices[axis]) +
         (along < 0 ? thread.b.i32(0) : at[along]).zeroExtended(64);
}

/// Where an element of a copy comes from. Of it and those that follow it in its box's row, the
/// ones from `low` up to `high` are read.
struct Source {
  Source(Thread &thread, sm::CopyOp copy, const Ints &at) {
    Builder &b = thread.b;
    Access access(copy);
    int inner = copy.getBufferType().getInner();
    int64_t length = access.shape[inner];
    Mapped mapped = evaluateMap(thread, copy, at);
    SourceRow row = locateRow(thread, copy, at, mapped);
    int unit = access.rowAxis();
    Int index = indexOn(thread, access, unit, at, mapped);
    step = strideOf(thread, access.view, unit) * sm::bytesOf(access.element);
    address = row.address + index * step;
    high = b.i32(length) - at[inner];
    if (mapped.passing)
      high = high.min(mapped.passing.clamped(0, length).to(32));
    index = index.max(-length); // So that subtracting it cannot wrap.
    low = (index.like(0) - index).max(0).to(32);
    high = high.min((extentOf(thread, copy, unit) - index).clamped(0, length).to(32));
    high = row.isInside.select(high, b.i32(0));
  }

  Int address, step, low, high;
};

} // namespace

Mapped evaluateMap(Thread &thread, sm::CopyOp copy, ArrayRef<Int> coordinates) {
  Mapped mapped{Ints(copy.getIndices().size())};
  if (!copy.isMapped())
    return mapped;
  for (auto [argument, coordinate] : llvm::zip(copy.getMap().getArguments(), coordinates))
    thread.set(argument, {coordinate.zeroExtended(64)});
  Values results = thread.lower(copy.getMap().front());
  thread.b.setLoc(copy.getLoc());
  for (auto [axis, index] : llvm::zip(copy.getGatheredAxes(), results))
    mapped.indices[axis] = thread.b.wrap(index);
  if (copy.isMasked())
    mapped.passing = thread.b.wrap(results.back());
  return mapped;
}

Int extentOf(Thread &thread, sm::CopyOp copy, int axis) {
  return thread.integer(copy.getView().getDefiningOp<tile::ViewOp>().getExtents()[axis]);
}

SourceRow locateRow(Thread &thread, sm::CopyOp copy, const Ints &at, const Mapped &mapped) {
  Builder &b = thread.b;
  Access access(copy);
  SourceRow row{b.wrap(thread.parameter(
                    {manifest::Parameter::Kind::Pointer, static_cast<int>(argumentOf(access.view))},
                    b.getI64Type())),
                b.boolean(true)};
  for (auto [coordinate, extent] : llvm::zip_equal(at, access.shape))
    row.isInside = row.isInside & (coordinate < extent);
  for (int axis : llvm::seq<int>(mapped.indices.size())) {
    if (axis == access.rowAxis())
      continue;
    Int index = indexOn(thread, access, axis, at, mapped);
    row.address =
        row.address + index * (strideOf(thread, access.view, axis) * sm::bytesOf(access.element));
    row.isInside = row.isInside & index.isIndexInto(extentOf(thread, copy, axis));
  }
  return row;
}

/// Calls `move` for each of this thread's vectors of a copy, with its address in the buffer. It
/// starts `skipped` elements after `from`.
static void forEachVector(Thread &thread, sm::CopyOp copy, Int address, Team team,
                          function_ref<void(Int to, const Source &from, int64_t skipped)> move) {
  Builder &b = thread.b;
  sm::BufferType type = copy.getBufferType();
  int inner = type.getInner();
  int64_t width = sm::vectorBytes / type.elementBytes();
  bool isOneBox = copy.getBoxShape()[inner] == copy.getShape()[inner];
  forEachRow(b, type, width, team, /*fewestLanes=*/4,
             [&](const Ints &at, ArrayRef<int64_t> offsets) {
               SharedAccess buffer(b, type, address, at);
               Source from(thread, copy, at);
               for (int64_t offset : offsets) {
                 if (!isOneBox && offset) {
                   Ints moved = at;
                   moved[inner] = moved[inner] + offset;
                   from = Source(thread, copy, moved);
                 }
                 move(buffer.addressOf(alongRow(type, offset)), from, isOneBox ? offset : 0);
               }
             });
}

void startVectors(Thread &thread, sm::CopyOp copy, Int address, Team team) {
  Builder &b = thread.b;
  int64_t bytes = copy.getBufferType().elementBytes(), width = sm::vectorBytes / bytes;
  forEachVector(thread, copy, address, team, [&](Int to, const Source &from, int64_t skipped) {
    // A vector starts on a multiple of its length, so none of it lies below 0 unless all does.
    Int count = (from.low <= skipped).select((from.high - skipped).clamped(0, width), b.i32(0));
    hardware::startCopy(b, to, from.address + skipped * bytes, count * bytes, b.boolean(true));
  });
}

static void assembleVectors(Thread &thread, sm::CopyOp copy, Int address, Team team) {
  Builder &b = thread.b;
  Type element = copy.getBufferType().getTile().getElementType();
  int64_t bytes = sm::bytesOf(element);
  forEachVector(thread, copy, address, team, [&](Int to, const Source &from, int64_t skipped) {
    Values vector;
    for (int64_t place : llvm::seq(skipped, skipped + sm::vectorBytes / bytes))
      vector.push_back(b.unpack(b.load("global", from.address + from.step * place, bytes,
                                       (from.low <= place) & (from.high > place),
                                       b.pack(Values{b.zero(element)})),
                                element, 1)[0]);
    b.storeShared(to, vector, b.boolean(true));
  });
}

void copyByThreads(Thread &thread, sm::CopyOp copy, Int address) {
  sm::BufferType type = copy.getBufferType();
  bool waits = copy.getEngine() == sm::Engine::Threads;
  if (!copy.isMapped() && (waits || (type.getSwizzle() && copy.getShape() == type.getShape())))
    return copyWindow(thread, copy, address);
  Team team{thread.id, thread.numWarps * sm::warpSize};
  if (!factsOf(copy.getView()).aligned)
    return assembleVectors(thread, copy, address, team);
  startVectors(thread, copy, address, team);
  if (waits)
    hardware::awaitAllCopies(thread.b);
}

void transformBuffer(Thread &thread, sm::TransformOp transform, Int address, Team team) {
  Builder &b = thread.b;
  sm::BufferType from = transform.getSource().getType();
  sm::BufferType to = sm::bufferIn(transform.getTarget().getType());
  Type element = from.getTile().getElementType();
  int64_t width = sm::vectorBytes / std::max(from.elementBytes(), to.elementBytes());
  // Each thread takes rows of several parts at once, so that their loads are in flight together.
  constexpr int64_t mostParts = 2;
  int outer = to.getInner() == 0;
  SmallVector<int64_t> shape(to.getShape());
  int64_t parts =
      shape.size() == 2 && shape[outer] % (mostParts * sm::swizzleRows) == 0 ? mostParts : 1;
  shape[outer] /= parts;
  auto visit = [&](const Ints &at, ArrayRef<int64_t> offsets) {
    SharedAccess source(b, from, thread.integer(transform.getSource()), at),
        target(b, to, address, at);
    SmallVector<std::pair<sm::Coordinates, Values>> loaded;
    for (int64_t part = 0; part < parts; ++part)
      for (int64_t column : offsets) {
        sm::Coordinates offset = alongRow(from, column);
        offset[outer] += part * shape[outer];
        loaded.emplace_back(offset,
                            b.load("shared", source.addressOf(offset), width * from.elementBytes(),
                                   b.boolean(true), b.pack(Values(width, b.zero(element)))));
      }
    for (const auto &[offset, words] : loaded) {
      // Arithmetic is lowered register by register, so a scalar's can stand for a vector's.
      thread.set(transform.getFunction().getArgument(0), b.unpack(words, element, width));
      b.store("shared", target.addressOf(offset), thread.lower(transform.getFunction().front()),
              b.boolean(true));
    }
  };
  // Eight lanes then cover the banks once.
  forEachRow(b, sm::BufferType::swizzled(shape, to.getTile().getElementType(), to.getInner()),
             width, team, /*fewestLanes=*/8, visit);
}

} // namespace tilec::codegen
