//===- Hardware.cpp - The instructions that NVVM has ops for --------------===//
#include "codegen/lower/Hardware.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace tilec::codegen::hardware {

constexpr int allLanes = -1, lastLane = 31;

static Value pointer(Builder &b, Int address,
                     NVVM::NVVMMemorySpace space = NVVM::NVVMMemorySpace::Shared) {
  auto type = LLVM::LLVMPointerType::get(b.getContext(), static_cast<unsigned>(space));
  return LLVM::IntToPtrOp::create(b, type, Value(address));
}

Int threadId(Builder &b, int numThreads) {
  auto range = LLVM::ConstantRangeAttr::get(b.getContext(), 32, 0, numThreads);
  return b.wrap(NVVM::ThreadIdXOp::create(b, b.getI32Type(), range));
}

Int blockId(Builder &b, int packed) {
  Int block = b.wrap(NVVM::BlockIdXOp::create(b, b.getI32Type()));
  return packed == 1 ? block
                     : block * packed + b.wrap(NVVM::ThreadIdYOp::create(b, b.getI32Type()));
}

Int numBlocks(Builder &b) { return b.wrap(NVVM::GridDimXOp::create(b, b.getI32Type())); }

Int numMultiprocessors(Builder &b) { return b.wrap(NVVM::SmDimOp::create(b, b.getI32Type())); }

Int rankInCluster(Builder &b, int numBlocks) {
  auto range = LLVM::ConstantRangeAttr::get(b.getContext(), 32, 0, numBlocks);
  return b.wrap(NVVM::BlockIdYOp::create(b, b.getI32Type(), range));
}

static Int shuffle(Builder &b, NVVM::ShflKind kind, Int word, Int operand) {
  return b.wrap(NVVM::ShflOp::create(b, b.getI32Type(), b.i32(allLanes), word, operand,
                                     b.i32(lastLane), kind, nullptr));
}

Int uniform(Builder &b, Int word) { return shuffle(b, NVVM::ShflKind::idx, word, b.i32(0)); }

static Values shuffleAll(Builder &b, NVVM::ShflKind kind, ArrayRef<Value> elements, Int operand) {
  // Narrow elements share a shuffle, if they come in fours.
  size_t together = elements.size() % 4 ? 1 : 4;
  Values received;
  for (size_t first = 0; first < elements.size(); first += together) {
    Values words = b.pack(elements.slice(first, together));
    for (Value &word : words)
      word = shuffle(b, kind, b.wrap(word).zeroExtended(32), operand);
    llvm::append_range(received, b.unpack(words, elements[0].getType(), together));
  }
  return received;
}

Values butterfly(Builder &b, ArrayRef<Value> elements, int distance) {
  return shuffleAll(b, NVVM::ShflKind::bfly, elements, b.i32(distance));
}

Values fromLane(Builder &b, ArrayRef<Value> elements, Int lane) {
  return shuffleAll(b, NVVM::ShflKind::idx, elements, lane);
}

Int elected(Builder &b) { return b.wrap(NVVM::ElectSyncOp::create(b, b.getI1Type(), Value())); }

Int anyLane(Builder &b, Int condition) {
  return b.wrap(NVVM::VoteSyncOp::create(b, b.getI1Type(), b.i32(allLanes), condition,
                                         NVVM::VoteSyncKind::any));
}

void syncWarp(Builder &b) { NVVM::SyncWarpOp::create(b, b.i32(allLanes)); }

void syncThreads(Builder &b, Int barrier, int numThreads) {
  NVVM::BarrierOp::create(b, Type(), barrier, b.i32(numThreads), nullptr, Value());
}

void arriveInCluster(Builder &b, bool orders) {
  if (orders)
    NVVM::ClusterArriveOp::create(b, /*aligned=*/nullptr);
  else
    NVVM::ClusterArriveRelaxedOp::create(b, /*aligned=*/nullptr);
}

void awaitCluster(Builder &b) { NVVM::ClusterWaitOp::create(b, /*aligned=*/nullptr); }

void arriveAtBarrier(Builder &b, Int barrier, int numThreads) {
  // NVVM's op for this has no translation to LLVM.
  b.ptx(Builder::Purity::Ordered, "bar.arrive $0, " + std::to_string(numThreads) + ";", {},
        {barrier});
}

void fenceProxy(Builder &b) {
  NVVM::FenceProxyOp::create(
      b, NVVM::ProxyKind::async_shared,
      NVVM::SharedSpaceAttr::get(b.getContext(), NVVM::SharedSpace::shared_cta));
}

static void controlDependence(Builder &b, StringRef action, Int active) {
  if (!active.equals(0).isTrue())
    b.ptx(Builder::Purity::Ordered, ("@$0 griddepcontrol." + action + ";").str(), {}, {active});
}

void awaitPreviousKernel(Builder &b, Int active) { controlDependence(b, "wait", active); }

void admitNextKernel(Builder &b, Int active) { controlDependence(b, "launch_dependents", active); }

void setRegisters(Builder &b, int count, bool increase) {
  NVVM::SetMaxRegisterOp::create(b, count,
                                 increase ? NVVM::SetMaxRegisterAction::increase
                                          : NVVM::SetMaxRegisterAction::decrease);
}

void initSignal(Builder &b, Int signal, int arrivals) {
  NVVM::MBarrierInitOp::create(b, pointer(b, signal), b.i32(arrivals), Value());
}

void arrive(Builder &b, Int signal) {
  NVVM::MBarrierArriveOp::create(b, Type(), pointer(b, signal), Value());
}

void arriveExpecting(Builder &b, Int signal, int64_t bytes) {
  NVVM::MBarrierArriveExpectTxOp::create(b, Type(), pointer(b, signal), b.i32(bytes),
                                         NVVM::MemScopeKind::CTA, false, Value());
}

void await(Builder &b, Int signal, Int parity) {
  // NVVM's op for this always sleeps between tries, which costs ptxas its uniform registers.
  b.ptx(Builder::Purity::Ordered,
        "{ .reg .pred p; W: mbarrier.try_wait.parity.shared::cta.b64 p, [$0], $1; @!p bra.uni W; }",
        {}, {signal, parity});
}

void prefetchMap(Builder &b, Value map) {
  b.ptx(Builder::Purity::Ordered, "prefetch.tensormap [$0];", {}, {map});
}

void loadBox(Builder &b, Int to, Value map, ArrayRef<Value> corner, Int signal) {
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, pointer(b, to, NVVM::NVVMMemorySpace::SharedCluster), map, corner, pointer(b, signal),
      ValueRange(), Value(), Value(), NVVM::TMALoadMode::TILE, false, nullptr, Value());
}

void prefetchBox(Builder &b, Value map, ArrayRef<Value> corner) {
  NVVM::CpAsyncBulkTensorPrefetchOp::create(b, map, corner, ValueRange(), NVVM::TMALoadMode::TILE,
                                            Value());
}

void storeBox(Builder &b, Int from, Value map, ArrayRef<Value> corner, bool adds, Int active) {
  b.when(active, [&] {
    if (adds)
      NVVM::CpAsyncBulkTensorReduceOp::create(b, map, pointer(b, from), NVVM::TMAReduxKind::ADD,
                                              NVVM::TMAStoreMode::TILE, corner, Value());
    else
      NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(b, map, pointer(b, from), corner, Value(),
                                                         NVVM::TMAStoreMode::TILE, Value());
  });
}

void commitStores(Builder &b) { NVVM::CpAsyncBulkCommitGroupOp::create(b); }

void awaitStores(Builder &b, int pending) {
  NVVM::CpAsyncBulkWaitGroupOp::create(b, pending, /*read=*/b.getUnitAttr());
}

void startCopy(Builder &b, Int to, Int from, Int bytes, Int active) {
  b.ptx(Builder::Purity::Ordered, "@$0 cp.async.cg.shared.global [$1], [$2], 16, $3;", {},
        {active, to, from, bytes});
}

void awaitAllCopies(Builder &b) {
  commitCopies(b);
  awaitCopies(b, 0);
}

void arriveAfterCopies(Builder &b, Int signal) {
  b.ptx(Builder::Purity::Ordered, "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];", {},
        {signal});
}

void commitCopies(Builder &b) { NVVM::CpAsyncCommitGroupOp::create(b); }

void awaitCopies(Builder &b, int pending) { NVVM::CpAsyncWaitGroupOp::create(b, pending); }

Values loadMatrices(Builder &b, Int row, bool transpose) {
  auto type =
      LLVM::LLVMStructType::getLiteral(b.getContext(), SmallVector<Type>(4, b.getI32Type()));
  Value all = NVVM::LdMatrixOp::create(
      b, type, pointer(b, row), 4, transpose ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8), NVVM::LdStMatrixEltType::B16);
  Values words;
  for (int64_t i = 0; i < 4; ++i)
    words.push_back(LLVM::ExtractValueOp::create(b, all, ArrayRef(i)));
  return words;
}

void storeMatrices(Builder &b, Int row, ArrayRef<Value> words) {
  NVVM::StMatrixOp::create(b, pointer(b, row), words, NVVM::MMALayout::row,
                           NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8),
                           NVVM::LdStMatrixEltType::B16);
}

} // namespace tilec::codegen::hardware
