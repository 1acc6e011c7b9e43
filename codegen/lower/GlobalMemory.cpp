//===- GlobalMemory.cpp - Lowers loads, stores and copies by threads ------===//
#include "codegen/lower/GlobalAccess.h"

using namespace mlir;

namespace tilec::codegen {

// A few rows at a time, in a loop, so that a large window takes few registers.
void copyWindow(Thread &thread, Operation *op, sm::BufferType type, Int address) {
  constexpr int64_t accessesInFlight = 16;
  Builder &b = thread.b;
  Access access(op);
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
           if (isa<sm::FillOp>(op))
             from.startCopy(to, owns);
           else
             to.write(placement,
                      from.load(Values(placement.numRegisters(), b.zero(access.element))), owns);
           return Values();
         });
}

bool lowerGlobalMemory(Thread &thread, Operation *op) {
  if (auto load = dyn_cast<tile::LoadOp>(op)) {
    Placement placement = thread.placementOf(load);
    Values otherwise = thread.get(load.getOther());
    otherwise.resize(placement.numRegisters(), thread.b.zero(getElementTypeOrSelf(load.getType())));
    thread.set(load, GlobalAccess(thread, op, placement, thread.originIn(placement),
                                  thread.get(load.getMask()), thread.b.boolean(true))
                         .load(otherwise));
  } else if (auto store = dyn_cast<tile::StoreOp>(op)) {
    Placement placement = thread.placementOf(store.getValue());
    GlobalAccess(thread, op, placement, thread.originIn(placement), thread.get(store.getMask()),
                 thread.ownsElements(placement))
        .store(thread.get(store.getValue()));
  } else if (auto copy = dyn_cast<sm::CopyOp>(op)) {
    copyWindow(thread, op, copy.getBuffer().getType(), thread.integer(copy.getBuffer()));
  } else if (auto skew = dyn_cast<sm::SkewOp>(op)) {
    thread.set(skew, {skewOf(thread, skew)});
  } else {
    return false;
  }
  return true;
}

} // namespace tilec::codegen
