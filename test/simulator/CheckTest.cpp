//===- CheckTest.cpp - Each check reports a faulty kernel, and passes its mended twin -===//
#include "test/simulator/Harness.h"

namespace tilec::sim::test {
namespace {

/// `body` is as `chooseTwin` takes it.
struct Case {
  const char *name;
  std::uint32_t threads;
  std::string body, report;
  std::uint32_t cluster = 1;
};

Probe variant(const Case &test, bool mended) {
  std::string body =
      "setp.eq.u32 %p0, %t, 0; setp.lt.u32 %p1, %t, 32; mad.lo.u32 %r0, %t, 4, %s;\n" +
      chooseTwin(test.body, mended);
  Probe probe = kernel(body, test.threads);
  probe.map = {0, 4, {32, 32}, {128}, {32, 2}, 0};
  probe.mapsOutput = body.find("2d.global") != std::string::npos;
  probe.blocks = probe.cluster = test.cluster;
  return probe;
}

const std::string init =
    "@%p0 mbarrier.init.shared.b64 [%s+2048], 1; fence.proxy.async; bar.sync 0;\n";
const std::string expect = "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [%s+2048], 256;\n";
const std::string tmaLoad =
    "@%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes ";
const std::string load = expect + tmaLoad + "[%s], [%map, {0, 0}], [%s+2048];\n";
const std::string await =
    "{ W: mbarrier.try_wait.parity.shared.b64 %p2, [%s+2048], 0; @!%p2 bra W; }\n";
const std::string fill = "st.shared.b32 [%r0], %t; st.shared.b32 [%r0+128], %t;\n";
const std::string publish = "fence.proxy.async; bar.sync 0;\n";
const std::string store =
    "@%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {0, 0}], [%s];\n"
    "cp.async.bulk.commit_group;\n";
const std::string drain = "cp.async.bulk.wait_group.read 0;\n";
// With both offsets 0, each operand is the 128 bytes at the start of shared memory.
const std::string operands = "st.shared.b32 [%r0], 0; shr.u32 %r1, %s, 4; cvt.u64.u32 %d0, %r1;\n";
const std::string shape =
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%r4, %r5, %r6, %r7}, ";
const std::string product = shape + "%d0, %d0, 0, 1, 1, 0, 0;\n";
const std::string begin = "wgmma.fence.sync.aligned;\n",
                  commit = "wgmma.commit_group.sync.aligned;\n";
const std::string finish = "wgmma.wait_group.sync.aligned 0;\n";
const std::string peer =
    "mov.u32 %r1, %cluster_ctarank; xor.b32 %r1, %r1, 1; mapa.shared::cluster.u32 %r2, %r0, %r1;\n";
const std::string meet = "barrier.cluster.arrive; barrier.cluster.wait;\n";

const Case cases[] = {
    {"ReadPastArgument", 1, "ld.global.b32 %r1, [%in+<<4096|4092>>];",
     "read of 4 bytes is outside every argument: at offset 4096 of `in`, which has 4096 bytes"},
    {"WriteBeforeArgument", 1, "st.global.b8 [%out+<<-1|0>>], %t;", "at offset -1 of `out`"},
    {"WriteToInput", 1, "st.global.b32 [<<%in|%out>>], %t;", "to `in`, which is read-only"},
    {"MisalignedVector", 1, "ld.global.v2.b32 {%r1, %r2}, [%in+<<4|8>>];",
     "is not a multiple of 8"},
    {"PastSharedMemory", 1, "st.shared.b32 [%s+<<4096|4092>>], %t;",
     "outside the 4096 bytes of shared memory"},
    {"PastLocalMemory", 1, ".local .b32 x[2]; st.local.b32 [x+<<8|4>>], %t;",
     "outside the 8 bytes of local memory"},
    {"UnsetAddress", 1, "<<|mov.u64 %d0, %in;>> ld.b8 %r1, [%d0];", "outside every argument"},
    {"UnwrittenShared", 1, "st.shared.<<b16|b32>> [%s], %t; ld.shared.b32 %r1, [%s];",
     "read of shared address 0x402, which nothing has written"},

    {"ReadAfterWrite", 64,
     "@%p0 st.shared.b32 [%s], %t; <<|bar.sync 0;>> @!%p1 ld.shared.b32 %r1, [%s];",
     "shared address 0x400"},
    {"WriteAfterRead", 64,
     "st.shared.b32 [%r0], %t; bar.sync 0; @!%p1 ld.shared.b32 %r1, [%s]; <<|bar.sync 0;>> @%p0 "
     "st.shared.b32 [%s], 1;",
     "is not ordered after another thread's"},
    {"WriteAfterWrite", 64, "@%p1 st.shared.b8 [%s], 1; @!%p1 st.shared.b8 [%s+<<0|1>>], 2;",
     "race: write of shared address 0x400 is not ordered after another thread's write"},
    {"LanesWithoutSync", 32,
     fill + "<<shfl.sync.idx.b32 %r1, %t, 0, 31, -1|bar.warp.sync -1>>; ld.shared.b32 %r1, [%s];",
     "race: read of shared address 0x400"},
    {"LanesWriteOneWord", 32, "st.shared.b32 [%s], <<%t|7>>;", "write different values"},
    {"ArriveDoesNotAcquire", 64,
     "@%p0 st.shared.b32 [%s], 1; @%p1 bar.sync 1, 64; @!%p1 bar.<<arrive|sync>> 1, 64; @!%p1 "
     "ld.shared.b32 %r1, [%s];",
     "shared address 0x400"},
    {"OneLaneCannotPublishAnother", 64,
     init +
         "@!%p1 bra READ; st.shared.b32 [%r0], 1; <<|bar.warp.sync -1;>> @%p0 "
         "mbarrier.arrive.shared.b64 _, [%s+2048]; ret;\n"
         "READ:" +
         await + "ld.shared.b32 %r1, [%s+4];",
     "race: read of shared address 0x404"},
    {"ReadAmongAtomics", 64,
     "@%p0 st.shared.b32 [%s], 0; bar.sync 0; red.shared.add.u32 [%s], 1; <<|bar.sync 0;>> "
     "ld.shared.b32 %r1, [%s];",
     "race: "},
    {"RaceAcrossBlocks", 32,
     peer + meet +
         "st.shared::cluster.b32 [%r2], 1; "
         "<<barrier.cluster.arrive.relaxed|barrier.cluster.arrive>>; barrier.cluster.wait; "
         "ld.shared.b32 %r1, [%r0];",
     "race: read", 2},
    {"PeerHasExited", 32, peer + meet + "st.shared::cluster.b32 [%r2], 1; <<|" + meet + ">>",
     "which has exited", 2},
    {"MbarrierNotInitialised", 32, "<<|" + init + ">>" + load + await, "is not initialised"},
    {"MbarrierNotFenced", 1,
     "mbarrier.init.shared.b64 [%s+2048], 1; <<|fence.mbarrier_init.release.cluster;>>" + load +
         await,
     "read of shared address 0xc00 needs a `fence.proxy.async`"},
    {"MbarrierOverwritten", 1, init + "st.shared.b32 [%s+<<2052|2056>>], 0;" + load + await,
     "has been overwritten"},
    {"TooManyArrivals", 1, init + "mbarrier.arrive.shared.b64 _, [%s+2048], <<2|1>>;",
     "more than its 1 arrivals"},

    {"ReadDuringTmaLoad", 32, init + load + "<<|" + await + ">> ld.shared.b32 %r1, [%r0];",
     "while an asynchronous write may still own it"},
    {"TooFewBytesExpected", 32,
     init +
         "@%p0 mbarrier.arrive<<.shared.b64 _, [%s+2048]|.expect_tx.shared.b64 _, [%s+2048], "
         "256>>;" +
         tmaLoad + "[%s], [%map, {0, 0}], [%s+2048];" + await + "ld.shared.b32 %r1, [%r0];",
     "while an asynchronous write may still own it"},
    {"TmaLoadAfterUnfencedRead", 32,
     init + fill + publish + "ld.shared.b32 %r1, [%r0]; <<|fence.proxy.async;>> bar.sync 0;" +
         load + await,
     "needs a `fence.proxy.async` after an ordinary read"},
    {"ExitDuringTmaLoad", 32, init + load + "<<|" + await + ">>",
     "exits while this asynchronous copy"},
    {"MisalignedBox", 32,
     init + expect + tmaLoad + "[%s], [%map, {<<1|4>>, 0}], [%s+2048];" + await, "misaligned box"},
    {"MisalignedBuffer", 32,
     init + expect + tmaLoad + "[%s+<<64|128>>], [%map, {0, 0}], [%s+2048];" + await,
     "not a multiple of 128"},
    {"BoxPastSharedMemory", 32,
     init + expect + tmaLoad + "[%s+<<3968|3840>>], [%map, {0, 0}], [%s+2048];" + await,
     "outside the 4096 bytes"},
    {"NotATensorMap", 32,
     init + expect + tmaLoad + "[%s], [<<%in|%map>>, {0, 0}], [%s+2048];" + await,
     "not that of a tensor map"},
    {"TmaStoreWithoutFence", 32, fill + "<<|fence.proxy.async;>> bar.sync 0;" + store + drain,
     "needs a `fence.proxy.async` after an ordinary write"},
    {"FenceOfOneLane", 32, fill + "<<@%p0|>> fence.proxy.async; bar.sync 0;" + store + drain,
     "needs a `fence.proxy.async`"},
    {"WriteDuringTmaStore", 32,
     fill + publish + store + "cp.async.bulk.wait_group.read <<1|0>>; bar.sync 0;" + fill + drain,
     "while an asynchronous read may still own it"},
    {"OnlyTheIssuerWaited", 32, fill + publish + store + drain + "<<|bar.warp.sync -1;>>" + fill,
     "while an asynchronous read may still own it"},
    {"ExitDuringTmaStore", 32, fill + publish + store + "<<|" + drain + ">>",
     "exits while this asynchronous store"},
    {"ReadDuringCpAsync", 32,
     "cp.async.ca.shared.global [%r0], [%in], 4; cp.async.commit_group; cp.async.wait_group "
     "<<1|0>>; ld.shared.b32 %r1, [%r0];",
     "while an asynchronous write may still own it"},

    {"WgmmaWithoutProxyFence", 128,
     operands + "<<|fence.proxy.async;>> bar.sync 0;" + begin + product + commit + finish,
     "needs a `fence.proxy.async`"},
    {"WgmmaWithoutFence", 128,
     operands + publish + "<<|" + begin + ">>" + product + commit + finish,
     "needs a `wgmma.fence`"},
    {"WriteAfterWgmmaFence", 128,
     operands + publish + begin + "add.f32 %r4, %r0, %r0; <<|" + begin + ">>" + product + commit +
         finish,
     "needs a `wgmma.fence` before it can own register `%r4`"},
    {"ReadAccumulatorEarly", 128,
     operands + publish + begin + product + "<<|" + commit + ">>" + finish +
         "add.f32 %r8, %r4, %r4;",
     "read of register `%r4` while a `wgmma` may still own it"},
    {"ReadCopyOfAccumulatorEarly", 128,
     operands + publish + begin + product + commit + "mov.b32 %r9, %r4; <<|" + finish +
         ">> add.f32 %r8, %r9, %r9;",
     "read of register `%r9` while"},
    {"WriteOperandRegisterEarly", 128,
     operands + publish + begin + shape + "{%r0, %r1, %r2, %r3}, %d0, 0, 1, 1, 0;" + commit +
         "<<|" + finish + ">> mov.b32 %r2, 0;",
     "write of register `%r2` while"},
    {"WriteOperandBufferEarly", 128,
     operands + publish + begin + product + commit + "<<|" + finish + ">> bar.sync 0;" + operands,
     "while an asynchronous read may still own it"},

    {"DescriptorPastSharedMemory", 128,
     operands + publish + begin + "add.u64 %d0, %d0, <<256|0>>;" + product + commit + finish,
     "reaches 0x1400, outside shared memory"},

    {"BarrierCountsTooMany", 64, "bar.sync 1, <<96|64>>;",
     "waits for barrier 1, which has 2 of its 3 warps"},
    {"BarrierCountsDiffer", 64, "@%p1 bar.sync 1, 64; @!%p1 bar.sync 1, <<32|64>>;", "barrier 1"},
    {"BytesNeverArrive", 32, init + "<<" + expect + "|" + load + ">>" + await,
     "phase 0 of the mbarrier at 0xc00, which lacks 0 of its 1 arrivals and 256 bytes"},
    {"FlagNeverSet", 64,
     "@%p1 bra POLL; st.volatile.global.b32 [%out], <<0|1>>; ret;\n"
     "POLL: ld.volatile.global.b32 %r1, [%out]; setp.eq.u32 %p2, %r1, 0; @%p2 bra POLL;",
     "deadlock in `probe`"},
    {"TooManyRegisters", 384,
     "setp.lt.u32 %p2, %t, 128; @%p2 setmaxnreg.dec.sync.aligned.u32 40; @!%p2 "
     "setmaxnreg.inc.sync.aligned.u32 <<240|232>>;",
     "more registers a thread"},
    {"BarrierInBothBranches", 64, "@<<%p0|%p1>> bra ELSE; bar.sync 0; ret; ELSE: bar.sync 0;",
     "a warp diverges at an aligned instruction"},
    {"GuardedAlignedInstruction", 128, "@<<%p0|%p1>> wgmma.fence.sync.aligned;",
     "the guard is false in lanes 0xfffffffe"},
    {"LaneHasExited", 32,
     fill + "bar.sync 0; <<@%p0 ret;|>> ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [%s];",
     "lanes 0x1 have exited"},
    {"NotAMember", 32, "shfl.sync.idx.b32 %r1, %t, 0, 31, <<0xffff|-1>>;",
     "not in its own member mask"},
    {"Trap", 32, "@<<%p0|!%p1>> trap;", "the kernel trapped"},
};

class Check : public testing::TestWithParam<size_t> {};

TEST_P(Check, ReportsOnlyTheFault) {
  const Case &test = cases[GetParam()];
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    EXPECT_TRUE(mentions(simulate(variant(test, false), {seed}).error,
                         {test.report, "at PTX line ", "block (", "thread ("}));
    EXPECT_EQ(simulate(variant(test, true), {seed}).error, "");
  }
}

INSTANTIATE_TEST_SUITE_P(Simulator, Check, testing::Range<size_t>(0, std::size(cases)),
                         [](const auto &info) { return cases[info.param].name; });

} // namespace
} // namespace tilec::sim::test
