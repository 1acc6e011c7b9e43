//===- GlobalRaceTest.cpp - Races on global memory, and their mended twins ===//
#include "simulator/machine/Published.h"
#include "test/simulator/Harness.h"

namespace tilec::sim::test {
namespace {

/// `%r0` is the block. `%p0` holds in thread 0, `%p1` in the first warp and `%p3` in block 0.
struct Race {
  const char *name;
  std::uint32_t blocks, threads;
  std::string body; ///< As `chooseTwin` takes it.
  std::uint32_t cluster = 1;
  bool dependentLaunch = false;
};

std::string errorOf(const Race &race, bool mended, std::uint64_t seed) {
  Probe probe = kernel("mov.u32 %r0, %ctaid.x; setp.eq.u32 %p0, %t, 0; setp.lt.u32 %p1, %t, 32; "
                       "setp.eq.u32 %p3, %r0, 0; add.u32 %r9, %r0, 1;\n" +
                           chooseTwin(race.body, mended),
                       race.threads);
  probe.map = {0, 4, {32, 32}, {128}, {32, 2}, 0};
  probe.mapsOutput = true;
  probe.blocks = race.blocks;
  probe.cluster = race.cluster;
  probe.dependentLaunch = race.dependentLaunch;
  return simulate(probe, {seed}).error;
}

const std::string put = "st.global.b32 [%out], %r9;", load = "ld.global.b32 %r1, [%out];";
const std::string use = "red.global.add.u32 [%out+512], %r1;", get = load + use;
const std::string await = "POLL: ld.acquire.gpu.b32 %r2, [%out+1024]; setp.eq.u32 %p2, %r2, 0; "
                          "@%p2 bra POLL;";
const std::string announce = "red.release.gpu.global.add.u32 [%out+1024], 1;";
const std::string fill =
    "mad.lo.u32 %r1, %t, 8, %s; st.shared.v2.b32 [%r1], {%r9, %r9}; fence.proxy.async; bar.sync 0;";
const std::string box = ".tensor.2d.global.shared::cta.bulk_group";
const std::string commit = "cp.async.bulk.commit_group;", left = "cp.async.bulk.wait_group.read 0;";
const std::string store = "@%p0 cp.async.bulk" + box + " [%map, {0, 0}], [%s];" + commit;
const std::string add = "@%p0 cp.reduce.async.bulk" + box + ".add [%map, {0, 0}], [%s];" + commit;

/// Block 0 runs `first`, and the other `second`.
std::string split(const std::string &first, const std::string &second) {
  return "@!%p3 bra SECOND;" + first + "ret; SECOND:" + second;
}

const Race races[] = {
    {"ReadInBlock", 1, 64, "@%p0 " + put + "<<|bar.sync 0;>> @!%p1 " + get},
    {"WriteAfterReadInBlock", 1, 64, get + "<<|bar.sync 0;>> @%p0 " + put},
    {"LanesOfAWarp", 1, 32, "@%p0 " + put + "<<|bar.warp.sync -1;>>" + get},
    {"LanesHaveRead", 1, 32, get + "<<|shfl.sync.idx.b32 %r2, %t, 0, 31, -1;>> @%p0 " + put},
    {"BarrierIsForOneBlock", 2, 1, "@%p3 " + put + "bar.sync 0; <<|@%p3>> " + get},
    {"BlocksWriteDifferentValues", 9, 1, "st.global.b32 [%out], <<%r9|7>>;" + get},
    {"EqualWritesThenAChange", 9, 1, "st.global.b32 [%out], 0; <<red.global.add.u32 [%out], 1;|>>"},
    {"NeighbouringBytes", 2, 1,
     split("st.global.v2.b32 [%out], {1, 1};", "st.global.b8 [%out+<<7|8>>], 9;")},
    {"OneOfManyReadersWrites", 50, 64,
     get + "bar.sync 0; @!%p3 ret; @%p0 st.global.b32 [%out+<<0|4>>], 1;"},
    {"TwoStores", 1, 64, "@%p1 st.global.b32 [%out], %t; <<@!%p1 st.global.b32 [%out], %t;|>>"},
    {"IndicesAreData", 9, 32,
     "<<mov.u32 %r1, 3|ld.global.b32 %r1, [%in+12]>>; mad.wide.u32 %d0, %r1, 4, %out; "
     "st.global.b32 [%d0], %r9;"},
    {"SumWithoutAtomics", 9, 1,
     "<<" + get + "add.u32 %r1, %r1, 1; st.global.b32 [%out], %r1|red.global.add.u32 [%out], 1>>;"},
    {"ReadAmongAtomics", 9, 1,
     "red.global.add.u32 [%out], 1; ld<<|.relaxed.gpu>>.global.b32 %r1, [%out];" + use},
    {"AtomicThatChangesNothing", 9, 1, get + "atom.global.add.u32 %r2, [%out], <<1|0>>;"},
    {"NoRelease", 2, 1,
     split(put + "red.<<relaxed|release>>.gpu.global.add.u32 [%out+1024], 1;", await + get)},
    {"WriteAfterRelease", 2, 1,
     split("<<" + announce + put + "|" + put + announce + ">>", await + get)},
    {"ReleaseIsOfOneThread", 2, 64,
     split("setp.eq.u32 %p2, %t, 32; @%p2 " + put + "<<|bar.sync 0;>> @%p0 " + announce,
           await + get)},
    {"AcquireIsOfOneThread", 2, 64,
     split("@%p0 " + put + "@%p0 " + announce,
           "@!%p1 bra READ;" + await + "READ: <<|bar.sync 0;>>" + get)},
    {"FenceReleases", 2, 1,
     split(put + "<<|membar.gl;>> st.volatile.global.b32 [%out+1024], 1;", await + get)},
    {"FenceAcquires", 2, 1,
     split(put + announce, "POLL: ld.relaxed.gpu.b32 %r2, [%out+1024]; setp.eq.u32 %p2, %r2, 0; "
                           "@%p2 bra POLL; <<|fence.acq_rel.gpu;>>" +
                               get)},
    // The block that counts last reads every share, and sets the counter back.
    {"LastBlockSums", 200, 1,
     "mad.wide.u32 %d0, %r0, 4, %out; st.global.b32 [%d0], %r9; "
     "atom.<<release|acq_rel>>.gpu.global.add.u32 %r1, [%out+1024], 1; setp.ne.u32 %p2, %r1, 199; "
     "@%p2 ret; st.global.b32 [%out+1024], 0;"
     "NEXT: mad.wide.u32 %d0, %r1, 4, %out; ld.global.b32 %r2, [%d0]; "
     "red.global.add.u32 [%out+2048], %r2; setp.ne.u32 %p2, %r1, 0; "
     "sub.u32 %r1, %r1, 1; @%p2 bra NEXT;"},
    {"LastTicketResets", 9, 1,
     "atom.global.add.u32 %r1, [%out], 1; setp.eq.u32 %p2, %r1, <<0|8>>; @%p2 st.global.b32 "
     "[%out], 0;"},
    {"LockPassesOnWhatItLearnt", 20, 1,
     "LOCK: atom.<<relaxed|acquire>>.gpu.global.cas.b32 %r2, [%out+1024], 0, 1; "
     "setp.ne.u32 %p2, %r2, 0; @%p2 bra LOCK;" +
         get + put + "st.release.gpu.global.b32 [%out+1024], 0;"},
    {"Cluster", 2, 1,
     "@%p3 " + put + "barrier.cluster.arrive<<.relaxed|>>; barrier.cluster.wait;" + get, 2},
    {"TmaStoreHasOnlyLeft", 1, 32,
     fill + store + "cp.async.bulk.wait_group<<.read|>> 0; @%p0 " + get},
    {"TmaStoreIsReleased", 2, 32,
     split(fill + store + "cp.async.bulk.wait_group<<.read|>> 0; @%p0 " + announce, await + get)},
    {"TmaStoresOfTwoBlocks", 5, 32, fill + "<<" + store + "|" + add + ">>" + left},
    {"TmaAddsAmongAtomics", 5, 32,
     fill + add + left + "<<" + get + "|red.global.add.u32 [%out], 1;>>"},
    {"WriteDuringCpAsync", 1, 1,
     "cp.async.ca.shared.global [%s], [%out], 4; <<|cp.async.wait_all;>>" + put +
         "cp.async.wait_all; ld.shared.b32 %r1, [%s];" + use},
    {"WriteDuringTmaLoad", 1, 1,
     "mbarrier.init.shared.b64 [%s+2048], 1; fence.proxy.async; "
     "mbarrier.arrive.expect_tx.shared.b64 _, [%s+2048], 256; "
     "cp.async.bulk.tensor.2d.shared::cluster"
     ".global.mbarrier::complete_tx::bytes [%s], [%map, {0, 0}], [%s+2048]; <<" +
         put + "|>> W: mbarrier.try_wait.parity.shared.b64 %p2, [%s+2048], 0; @!%p2 bra W;" + put +
         "ld.shared.b32 %r1, [%s];" + use},
    {"ValueIsThrownAway", 2, 1, split(put, load + "<<" + use + "|>>")},
    {"OnlyItsOwnWordIsUsed", 2, 1,
     split(put, "ld.global.v2.b32 {%r2, %r3}, [%out]; mov.b32 %r1, <<%r2|%r3>>;" + use)},
    {"ValueBoundsALoop", 2, 1,
     split(load +
               "<<|mov.u32 %r1, 0;>> L: setp.ne.u32 %p2, %r1, 0; sub.u32 %r1, %r1, 1; @%p2 bra L;",
           "st.global.b32 [%out], 0;")},
    {"PreviousKernel", 1, 1, "<<|griddepcontrol.wait;>>" + get, 1, true},
};

class Global : public testing::TestWithParam<size_t> {};

TEST_P(Global, ReportsOnlyTheRace) {
  const Race &race = races[GetParam()];
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    EXPECT_TRUE(
        mentions(errorOf(race, false, seed),
                 {"race: ", "of `out`", race.dependentLaunch ? "previous" : "note: that "}));
    EXPECT_EQ(errorOf(race, true, seed), "");
  }
}

INSTANTIATE_TEST_SUITE_P(Simulator, Global, testing::Range<size_t>(0, std::size(races)),
                         [](const auto &info) { return races[info.param].name; });

TEST(Published, JoinsAsATableWould) {
  constexpr std::uint64_t clusters = 40, agents = 5;
  using Table = std::array<std::array<Time, agents>, clusters>;
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  std::vector<std::pair<Published, Table>> all(8);
  for (int step = 0; step < 300; ++step) {
    auto &[tree, table] = all[random() % all.size()];
    auto [otherTree, otherTable] = all[random() % all.size()];
    std::uint64_t own = random() % clusters;
    std::vector<Time> times(random() % (agents + 1));
    for (Agent agent = 0; agent < times.size(); ++agent)
      table[own][agent] = std::max(table[own][agent], times[agent] = random() % 3 * step);
    tree.join({own * 12, times});
    tree.join(otherTree);
    for (std::uint64_t cluster = 0; cluster < clusters; ++cluster)
      for (Agent agent = 0; agent < agents; ++agent) {
        table[cluster][agent] = std::max(table[cluster][agent], otherTable[cluster][agent]);
        ASSERT_EQ(tree.at(cluster * 12, agent), table[cluster][agent]);
      }
  }
}

} // namespace
} // namespace tilec::sim::test
