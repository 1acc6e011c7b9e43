//===- Packing.cpp - Runs several small programs in one block -------------===//
#include "codegen/lower/Packing.h"

#include "codegen/lower/Hardware.h"
#include "codegen/lower/Overlap.h"

using namespace mlir;

namespace tilec::codegen {

bool packsPrograms(func::FuncOp kernel) {
  auto needsBlock = [](Operation *op) {
    return WalkResult(
        failure(isa<tile::NumBlocksOp, sm::AllocOp, sm::ChannelOp, sm::BarrierOp>(op)));
  };
  return sm::numWarpsOf(kernel) == 1 && !kernel.walk(needsBlock).wasInterrupted();
}

void lowerPacked(Thread &thread, func::FuncOp kernel, int packed) {
  Builder &b = thread.b;
  Int programs = b.i32(1);
  for (int axis : llvm::seq<int>(kernel->getAttrOfType<IntegerAttr>(tile::gridRankName).getInt()))
    programs = programs * b.wrap(thread.parameter({manifest::Parameter::Kind::NumPrograms, 0, axis},
                                                  b.getI64Type()))
                              .to(32);
  b.when(hardware::blockId(b, packed) < programs, [&] { lowerOverlapped(thread, kernel.front()); });
}

} // namespace tilec::codegen
