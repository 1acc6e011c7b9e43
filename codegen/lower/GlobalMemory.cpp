//===- GlobalMemory.cpp - Lowers loads and stores -------------------------===//
#include "codegen/lower/GlobalAccess.h"

using namespace mlir;

namespace tilec::codegen {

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
  } else if (auto skew = dyn_cast<sm::SkewOp>(op)) {
    thread.set(skew, {skewOf(thread, skew)});
  } else {
    return false;
  }
  return true;
}

} // namespace tilec::codegen
