//===- Cluster.cpp - Lowers what the blocks of a cluster share ------------===//
//
// A cluster's barrier orders memory with a fence for the whole GPU, which is slow.
// A write that has a signal needs none: its stores count their bytes into that
// `mbarrier` in each block, and every thread waits for the whole tile.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/Cluster.h"

#include "codegen/lower/Hardware.h"
#include "codegen/lower/SharedAccess.h"
#include "passes/analysis/Facts.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec::codegen {

static Int signalOf(Thread &thread, sm::WriteOp write) {
  return thread.sharedBase + write->getAttrOfType<IntegerAttr>(signalName).getInt();
}

void startCluster(Thread &thread, func::FuncOp kernel) {
  Builder &b = thread.b;
  b.when((thread.id % (thread.numWarps / b.cluster * sm::warpSize)).equals(0), [&] {
    kernel.walk([&](sm::WriteOp write) {
      if (!write->hasAttr(signalName))
        return;
      hardware::initSignal(b, signalOf(thread, write), 1);
      hardware::arriveExpecting(b, signalOf(thread, write), write.getBuffer().getType().bytes());
    });
    b.ptx(Builder::Purity::Ordered, "fence.mbarrier_init.release.cluster;", {}, {});
  });
  hardware::syncCluster(b, /*orders=*/false);
}

void lowerSignallingWrite(Thread &thread, sm::WriteOp write) {
  Builder &b = thread.b;
  Placement placement = thread.placementOf(write.getSource());
  SharedAccess access(b, write.getBuffer().getType(), thread.integer(write.getBuffer()),
                      thread.originIn(placement));
  Values registers = thread.get(write.getSource());
  Int signal = signalOf(thread, write), owns = thread.ownsElements(placement);
  for (const Run &run : access.runsOf(placement)) {
    Values words = b.pack(llvm::map_to_vector(run, [&](int64_t i) { return registers[i]; }));
    bool isVector = words.size() > 1;
    std::string text = llvm::formatv(
        "@$0 st.async.shared::cluster.mbarrier::complete_tx::bytes{0}.b32 [$1], {1}, [$2];",
        isVector ? ".v" + std::to_string(words.size()) : "",
        isVector ? operandList(3, words.size()) : "$3");
    Int active = owns & access.isInside(placement, run[0]);
    Int address = access.addressOf(placement.offsetOf(run[0]));
    for (int rank = 0; rank < b.cluster; ++rank) {
      Values inputs{active, b.inBlock(rank, address), b.inBlock(rank, signal)};
      llvm::append_range(inputs, words);
      b.ptx(Builder::Purity::Ordered, text, {}, inputs);
    }
  }
  b.ptx(Builder::Purity::Ordered,
        "{ .reg .pred p; W: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [$0], 0; "
        "@!p bra W; }",
        {}, {signal});
}

} // namespace tilec::codegen
