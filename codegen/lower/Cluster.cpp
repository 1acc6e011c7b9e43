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

void lowerOverCluster(Thread &thread, func::FuncOp kernel) {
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
  hardware::arriveInCluster(b, /*orders=*/false);
  hardware::awaitPreviousKernel(b, b.boolean(true));
  // Until it writes to the other blocks, a block need not know that they have started.
  auto shares = [](Operation &op) {
    auto isShared = [](Operation *each) {
      return WalkResult(failure(isa<sm::AllocOp, sm::BarrierOp>(each)));
    };
    return op.hasTrait<OpTrait::IsTerminator>() || op.walk(isShared).wasInterrupted();
  };
  Block::iterator first = llvm::find_if(kernel.front(), shares);
  thread.lower(llvm::make_range(kernel.front().begin(), first));
  hardware::awaitCluster(b);
  thread.lower(llvm::make_range(first, kernel.front().end()));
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
    auto send = [&](Int rank, Int wanted) {
      Values inputs{wanted, b.inBlock(rank, address), b.inBlock(rank, signal)};
      llvm::append_range(inputs, words);
      b.ptx(Builder::Purity::Ordered, text, {}, inputs);
    };
    // Where all lanes hold the same, each serves one block.
    if (llvm::all_of(placement.layout.lanes, [](const sm::Digit &digit) { return digit.copies(); }))
      send(thread.lane % b.cluster,
           (hardware::uniform(b, active.zeroExtended(32)) > 0) & (thread.lane < b.cluster));
    else
      for (int rank = 0; rank < b.cluster; ++rank)
        send(b.i32(rank), active);
  }
  b.ptx(Builder::Purity::Ordered,
        "{ .reg .pred p; W: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [$0], 0; "
        "@!p bra W; }",
        {}, {signal});
}

} // namespace tilec::codegen
