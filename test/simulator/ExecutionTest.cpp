//===- ExecutionTest.cpp - Control flow, memory, copies, schedules and counters -===//
#include "test/simulator/Harness.h"

#include <set>
#include <thread>

namespace tilec::sim::test {
namespace {

const std::string storeR1 = "\nmad.wide.u32 %d9, %t, 4, %out; st.global.b32 [%d9], %r1;";

/// Expects each thread to end with `expected(thread)` in `%r1`.
template <typename Expected>
void expectR1(const Probe &probe, Expected expected) {
  Probe storing = probe;
  storing.body += storeR1;
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    Outcome outcome = simulate(storing, {seed});
    ASSERT_EQ(outcome.error, "");
    for (std::uint32_t t = 0; t < probe.threads; ++t)
      ASSERT_EQ(outcome.at(t), std::uint32_t(expected(t))) << "thread " << t;
  }
}

TEST(Execution, LoopsOfDifferentLengthsMeetAtAShuffle) {
  expectR1(kernel("mov.u32 %r0, 0; mov.u32 %r2, 0;\n"
                  "LOOP: add.u32 %r0, %r0, %r2; add.u32 %r2, %r2, 1; setp.le.u32 %p0, %r2, %t; "
                  "@%p0 bra LOOP;\n"
                  "shfl.sync.bfly.b32 %r1, %r0, 1, 31, -1;",
                  70),
           [](int t) { return (t ^ 1) * ((t ^ 1) + 1) / 2; });
}

TEST(Execution, ABlockLaidOutAfterItsJoinStillRejoins) {
  expectR1(kernel("setp.lt.u32 %p0, %t, 5; @%p0 bra COLD; JOIN: activemask.b32 %r1; bra END;\n"
                  "COLD: bra JOIN; END:"),
           [](int) { return ~0U; });
}

TEST(Execution, BranchTablesAndNestedScopes) {
  expectR1(
      kernel("rem.u32 %r0, %t, 3; TABLE: .branchtargets A, B, C; brx.idx %r0, TABLE;\n"
             "A: mov.u32 %r1, 10; bra END; B: mov.u32 %r1, 20; bra END; C: mov.u32 %r1, 30; END:\n"
             "{ .reg .b32 %r1; bra END; END: mov.u32 %r1, 0; }"),
      [](int t) { return 10 + t % 3 * 10; });
}

TEST(Execution, CarriesJoinWords) {
  expectR1(
      kernel("add.cc.u32 %r0, %t, -7; addc.u32 %r2, 0, 0; sub.cc.u32 %r0, %t, 20; subc.u32 %r3, 4, "
             "0;\n"
             "mad.lo.cc.u32 %r0, %t, 0x10000000, 0x80000000; madc.hi.u32 %r4, %t, 0x10000000, 0;\n"
             "mad.lo.u32 %r1, %r3, 10, %r2; mad.lo.u32 %r1, %r4, 100, %r1;"),
      [](int t) { return (t >= 7) + 10 * (4 - (t < 20)) + 100 * ((t + 8) / 16); });
}

TEST(Execution, PackedIntegersKeepTheirHalvesApart) {
  expectR1(kernel("add.s16x2 %r0, %t, 0x0001fff0; max.s16x2 %r1, %r0, 0xfffffffd;"),
           [](int t) { return 0x10000 | std::uint16_t(std::max(t - 16, -3)); });
}

TEST(Execution, ApproximateFunctions) {
  const std::pair<const char *, double> cases[] = {
      {"ex2.approx.ftz.f32 %r1, 0.5", 1.41421356}, {"lg2.approx.f32 %r1, 10.0", 3.32192809},
      {"rsqrt.approx.f32 %r1, 2.0", 0.70710678},   {"tanh.approx.f32 %r1, 1.0", 0.76159416},
      {"sin.approx.f32 %r1, 1.0", 0.84147098},     {"cos.approx.f32 %r1, 1.0", 0.54030231},
      {"div.full.f32 %r1, 1.0, 8.0", 0.125},       {"ex2.approx.ftz.f32 %r1, -130.0", 0}};
  for (auto [instruction, expected] : cases)
    EXPECT_FLOAT_EQ(simulate(kernel(text(instruction, ";", storeR1))).at<float>(0), expected)
        << instruction;
}

TEST(Execution, GenericAddressesReachEverySpace) {
  expectR1(kernel(".local .align 4 .b8 own[4]; mov.u64 %d0, own; cvta.local.u64 %d0, %d0; st.b32 "
                  "[%d0], %t;\n"
                  "mad.lo.u32 %r0, %t, 4, %s; cvt.u64.u32 %d1, %r0; cvta.shared.u64 %d1, %d1; "
                  "st.b32 [%d1], -200;\n"
                  "ld.local.b32 %r2, [own]; ld.shared.s16 %r3, [%r0]; ld.b32 %r4, [%in+12];\n"
                  "mad.lo.s32 %r1, %r2, %r3, %r4;"),
           [](int t) { return -200 * t + 3; });
}

TEST(Execution, VotesElectionsAndBarrierReductions) {
  expectR1(
      kernel("setp.lt.u32 %p0, %t, 40; bar.red.popc.u32 %r0, 1, %p0; bar.red.and.pred %p1, 2, 64, "
             "%p0;\n"
             "vote.sync.all.pred %p2, %p0, -1; elect.sync _|%p3, -1; mov.u32 %r1, %r0;\n"
             "@%p1 add.u32 %r1, %r1, 100; @%p2 add.u32 %r1, %r1, 200; @%p3 add.u32 %r1, %r1, 400;",
             64),
      [](int t) { return 40 + 200 * (t < 32) + 400 * (t % 32 == 0); });
}

TEST(Execution, AtomicsOfAllBlocksAddUp) {
  Probe probe = kernel(
      "red.global.add.u32 [%out], %t; red.global.add.f32 [%out+4], 0f3F000000;\n"
      "neg.s32 %r0, %t; red.global.min.s32 [%out+8], %r0; atom.global.inc.u32 %r1, [%out+12], 6;\n"
      "red.global.add.noftz.f16x2 [%out+16], 0x40003c00; atom.global.cas.b32 %r1, [%out+20], 0, 9;",
      40);
  probe.blocks = 5;
  Outcome outcome = simulate(probe);
  ASSERT_EQ(outcome.error, "");
  EXPECT_EQ(outcome.at(0), 5U * 39 * 40 / 2);
  EXPECT_EQ(outcome.at<float>(1), 100);
  EXPECT_EQ(outcome.at<int>(2), -39);
  EXPECT_EQ(outcome.at(3), 200U % 7);
  EXPECT_EQ(outcome.at(4), 0x5e405a40U); // 400 and 200
  EXPECT_EQ(outcome.at(5), 9U);
  EXPECT_EQ(outcome.counters.atomics, 6U * 200);
}

TEST(Execution, CpAsyncFillsWithZerosAndSignalsAnMbarrier) {
  expectR1(
      kernel("setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [%s+2048], 64; bar.sync 0;\n"
             "mad.lo.u32 %r0, %t, 16, %s; mad.wide.u32 %d0, %t, 16, %in; and.b32 %r2, %t, 1; "
             "mad.lo.u32 %r2, %r2, 8, 8;\n"
             "cp.async.cg.shared.global [%r0], [%d0], 16, %r2; "
             "cp.async.mbarrier.arrive.noinc.shared.b64 [%s+2048];\n"
             "W: mbarrier.try_wait.parity.shared.b64 %p1, [%s+2048], 0; @!%p1 bra W;\n"
             "xor.b32 %r0, %t, 32; mad.lo.u32 %r0, %r0, 16, %s; ld.shared.b32 %r1, [%r0+12];",
             64),
      [](int t) { return t % 2 ? 4 * (t ^ 32) + 3 : 0; });
}

TEST(Execution, MulticastAndAsynchronousStoresReachEveryBlock) {
  Probe probe = kernel(
      "mov.u32 %r2, %cluster_ctarank; setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 "
      "[%s+2048], 1;\n"
      "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [%s+2048], 260; "
      "fence.mbarrier_init.release.cluster;\n"
      "barrier.cluster.arrive.relaxed; barrier.cluster.wait;\n"
      "mad.lo.u32 %r0, %r2, 128, %s; mad.wide.u32 %d0, %r2, 1024, %in; xor.b32 %r3, %r2, 1;\n"
      "@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
      "[%r0], [%d0], 128, [%s+2048], 3;\n"
      "mapa.shared::cluster.u32 %r4, %s, %r3;\n"
      "@%p0 st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%r4+512], %r2, [%r4+2048];\n"
      "W: mbarrier.try_wait.parity.shared.b64 %p1, [%s+2048], 0; @!%p1 bra W;\n"
      "mad.lo.u32 %r0, %t, 4, %s; ld.shared.b32 %r1, [%r0]; ld.shared.b32 %r5, [%s+512]; add.u32 "
      "%r1, %r1, %r5;\n"
      "sub.u32 %r1, %r1, %r3;",
      64);
  probe.blocks = 4;
  probe.cluster = 2;
  expectR1(probe, [](int t) { return t % 32 + t / 32 * 256; });
}

TEST(Execution, AFailedWaitLetsItsThreadGoOn) {
  expectR1(
      kernel(
          "mbarrier.init.shared.b64 [%s], 1; mbarrier.test_wait.parity.shared.b64 %p0, [%s], 0;\n"
          "mbarrier.arrive.shared.b64 %d0, [%s]; mbarrier.test_wait.shared.b64 %p1, [%s], %d0;\n"
          "selp.u32 %r0, 1, 0, %p0; selp.u32 %r1, 2, 0, %p1; add.u32 %r1, %r1, %r0;",
          1),
      [](int) { return 2; });
}

TEST(Schedule, AStoreReachesGlobalMemoryOnlyAtItsFullWait) {
  Outcome outcome = simulate(kernel(
      "st.shared.v4.b32 [%s], {7, 7, 7, 7}; fence.proxy.async;\n"
      "cp.async.bulk.global.shared::cta.bulk_group [%out], [%s], 16; cp.async.bulk.commit_group;\n"
      "cp.async.bulk.wait_group.read 0; ld.global.b32 %r0, [%out];\n"
      "cp.async.bulk.wait_group 0; ld.global.b32 %r1, [%out]; st.global.v2.b32 [%out+16], {%r0, "
      "%r1};",
      1));
  EXPECT_TRUE(mentions(outcome.error, {"race: asynchronous write", "after a thread's read"}));
  EXPECT_EQ(outcome.at(4), 0U);
  EXPECT_EQ(outcome.at(5), 7U);
}

TEST(Schedule, ASeedShufflesWarpsAndBlocksRepeatably) {
  Probe probe = kernel("mov.u32 %r0, %laneid; setp.ne.u32 %p0, %r0, 0; @%p0 ret;\n"
                       "mov.u32 %r0, %ctaid.x; mad.lo.u32 %r0, %r0, 128, %t; shr.u32 %r0, %r0, 5;\n"
                       "atom.global.add.u32 %r1, [%out], 1; mad.wide.u32 %d0, %r1, 4, %out; "
                       "st.global.b32 [%d0+4], %r0;",
                       128);
  probe.blocks = 12;
  std::set<std::uint32_t> firstBlocks, firstWarps;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Outcome outcome = simulate(probe, {seed});
    EXPECT_EQ(outcome.output, simulate(probe, {seed}).output);
    std::set<std::uint32_t> warps;
    for (std::uint32_t i = 0; i < 48; ++i)
      warps.insert(outcome.at(1 + i));
    EXPECT_EQ(warps.size(), 48U);
    firstBlocks.insert(outcome.at(1) / 4);
    firstWarps.insert(outcome.at(1) % 4);
  }
  EXPECT_GT(firstBlocks.size(), 4U);
  EXPECT_EQ(firstWarps.size(), 4U);
}

TEST(Schedule, TheSeedComesFromTheEnvironment) {
  std::uint64_t before = seedFromEnvironment();
  setenv("TILE_SIM_SEED", "41", 1);
  EXPECT_EQ(Options().seed, 41U);
  setenv("TILE_SIM_SEED", "random", 1);
  EXPECT_NE(Options().seed, 0U);
  setenv("TILE_SIM_SEED", text(before).c_str(), 1);
}

TEST(Schedule, ResidentBlocksMayWaitForEachOther) {
  Probe probe = kernel("red.global.add.u32 [%out], 1; POLL: ld.acquire.gpu.b32 %r0, [%out];\n"
                       "setp.lt.u32 %p0, %r0, 4; @%p0 bra POLL;",
                       1);
  probe.blocks = 4;
  EXPECT_EQ(simulate(probe, {.multiprocessors = 4}).error, "");
  EXPECT_TRUE(
      mentions(simulate(probe, {.multiprocessors = 3}).error, {"deadlock", "memory to change"}));
}

TEST(Counters, SectorsShowCoalescing) {
  auto count = [](int stride, int offset) {
    Counters counters =
        simulate(kernel(text("mad.wide.u32 %d0, %t, ", stride, ", %in; ld.global.b32 %r1, [%d0+",
                             offset, "];", storeR1)))
            .counters;
    EXPECT_EQ(counters.globalLoadBytes, 128U);
    EXPECT_EQ(counters.globalStoreSectors, 4U);
    return counters.globalLoadSectors;
  };
  EXPECT_EQ(count(4, 0), 4U);
  EXPECT_EQ(count(4, 4), 5U);
  EXPECT_EQ(count(0, 0), 1U);
  EXPECT_EQ(count(64, 0), 32U);
}

TEST(Counters, BankConflictsFollowThePhasesOfWideAccesses) {
  auto conflicts = [](const char *store, int stride) {
    Outcome outcome = simulate(kernel(text("mad.lo.u32 %r0, %t, ", stride, ", %s;", store)));
    EXPECT_EQ(outcome.error, "");
    EXPECT_EQ(outcome.counters.sharedAccesses, 1U);
    return outcome.counters.bankConflicts;
  };
  const char *word = "st.shared.b32 [%r0], 0;", *pair = "st.shared.b64 [%r0], 0;";
  const char *quad = "st.shared.v2.b64 [%r0], {0, 0};";
  const char *matrices = "stmatrix.sync.aligned.m8n8.x2.shared.b16 [%r0], {%t, %t};";
  EXPECT_EQ(conflicts("st.shared.b8 [%r0], 0;", 1), 0U);
  EXPECT_EQ(conflicts(word, 0), 0U);
  EXPECT_EQ(conflicts(word, 12), 0U);
  EXPECT_EQ(conflicts(word, 8), 1U);
  EXPECT_EQ(conflicts(word, 128), 31U);
  EXPECT_EQ(conflicts(pair, 8), 0U);
  EXPECT_EQ(conflicts(pair, 16), 2U);
  EXPECT_EQ(conflicts(quad, 16), 0U);
  EXPECT_EQ(conflicts(quad, 48), 0U);
  EXPECT_EQ(conflicts(quad, 32), 4U);
  EXPECT_EQ(conflicts(matrices, 80), 0U);
  EXPECT_EQ(conflicts(matrices, 128), 14U);
}

TEST(Counters, TensorCoresAndBulkCopies) {
  EXPECT_EQ(simulate(wgmmaProbes()[0]).counters.tensorCoreFlops, 2U * 64 * 8 * 16);
  EXPECT_EQ(simulate(matrixProbes()[0]).counters.tensorCoreFlops, 2U * 16 * 8 * 16);
  Counters store = simulate(tmaProbes()[1]).counters; // Four rows of 48 bytes, 80 apart.
  EXPECT_EQ(store.bulkCopies, 1U);
  EXPECT_EQ(store.globalStoreBytes, 4U * 48);
  EXPECT_EQ(store.globalStoreSectors, 8U);
  EXPECT_EQ(namedValues(store).size(), sizeof store / sizeof store.bulkCopies);
}

TEST(Execution, ThreadsMayShareASimulator) {
  Simulator simulator;
  Probe probe = kernel("red.global.add.u32 [%out], 1;", 64);
  std::array<std::uint32_t, 1024> total{};
  std::vector<std::jthread> threads(4);
  for (std::jthread &thread : threads)
    thread = std::jthread([&] {
      for (int i = 0; i < 20; ++i)
        EXPECT_TRUE(launch(simulator, probe, 0, driver::Address(total.data())));
    });
  threads.clear();
  EXPECT_EQ(total[0], 4U * 20 * 64);
}

} // namespace
} // namespace tilec::sim::test
