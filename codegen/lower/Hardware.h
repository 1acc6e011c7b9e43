//===- Hardware.h - The instructions that NVVM has ops for ----------------===//
//
// Addresses in shared memory are i32s. NVVM's header is slow to compile, so
// Hardware.cpp alone among the lowerings includes it.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "codegen/lower/Builder.h"

namespace tilec::codegen::hardware {

Int threadId(Builder &b, int numThreads);
/// Each real block acts as `packed` of them.
Int blockId(Builder &b, int packed);
Int numBlocks(Builder &b);
Int numMultiprocessors(Builder &b);
Int rankInCluster(Builder &b, int numBlocks);

/// Lane 0's `word`, which ptxas then knows to be the same across the warp.
Int uniform(Builder &b, Int word);
/// The `elements`, of one type, of the lane whose number differs by the bits in `distance`.
Values butterfly(Builder &b, llvm::ArrayRef<mlir::Value> elements, int distance);
/// The same, of the lane with this number.
Values fromLane(Builder &b, llvm::ArrayRef<mlir::Value> elements, Int lane);
/// True in one lane of a whole warp, the same one each time.
Int elected(Builder &b);

/// A branch on this needs no code to bring the lanes together again.
Int anyLane(Builder &b, Int condition);
void syncWarp(Builder &b);
void syncThreads(Builder &b, Int barrier, int numThreads);
/// Without `orders`, it only tells the other blocks that this one has started.
void arriveInCluster(Builder &b, bool orders);
void awaitCluster(Builder &b);
/// Counts towards a barrier, without waiting for it.
void arriveAtBarrier(Builder &b, Int barrier, int numThreads);
/// Orders this thread's accesses to shared memory with those of TMA and `wgmma`.
void fenceProxy(Builder &b);
/// Waits for the stream's previous kernel to end.
void awaitPreviousKernel(Builder &b, Int active);
/// Lets the stream's next kernel start to set itself up. It slows a grid of many small blocks.
void admitNextKernel(Builder &b, Int active);
void setRegisters(Builder &b, int count, bool increase);

void initSignal(Builder &b, Int signal, int arrivals);
void arrive(Builder &b, Int signal);
void arriveExpecting(Builder &b, Int signal, int64_t bytes);
/// Waits until the phase with this parity is over. On a new signal, parity 1 already is.
void await(Builder &b, Int signal, Int parity);

void prefetchMap(Builder &b, mlir::Value map);
void loadBox(Builder &b, Int to, mlir::Value map, llvm::ArrayRef<mlir::Value> corner, Int signal);
void prefetchBox(Builder &b, mlir::Value map, llvm::ArrayRef<mlir::Value> corner);
/// Starts a store or, if it `adds`, an atomic addition.
void storeBox(Builder &b, Int from, mlir::Value map, llvm::ArrayRef<mlir::Value> corner, bool adds,
              Int active);
/// Makes one group of the stores since the last, even if there were none.
void commitStores(Builder &b);
/// Waits until all but this thread's newest `pending` groups have read their buffers.
void awaitStores(Builder &b, int pending);

/// Starts to fill 16 bytes of shared memory with `bytes` of global memory, and then zeros. A
/// predicate in its place, which is cheaper, gives only zeros if true, and otherwise all 16.
void startCopy(Builder &b, Int to, Int from, Int bytes, Int active);
void commitCopies(Builder &b);
void awaitCopies(Builder &b, int pending);
void awaitAllCopies(Builder &b);
/// Arrives once this thread's copies so far have ended, without waiting for that.
void arriveAfterCopies(Builder &b, Int signal);

/// The reverse of `storeMatrices`, which may transpose each block.
Values loadMatrices(Builder &b, Int row, bool transpose);
/// Stores four 8x8 blocks of 16-bit pairs. Lanes 8i to 8i+7 give the rows of block i.
void storeMatrices(Builder &b, Int row, llvm::ArrayRef<mlir::Value> words);

} // namespace tilec::codegen::hardware
