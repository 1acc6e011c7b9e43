//===- MutationTest.cpp - No barrier, wait or fence can go unnoticed ------===//
#include "simulator/Fault.h"
#include "test/simulator/mutation/Workloads.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <regex>
#include <unistd.h>

namespace tilec::sim::test {
namespace {

struct Site {
  size_t begin, end; ///< In the module's text, without a guard and the semicolon.
  std::string opcode, operands;
};

/// The instructions of one kernel, in order.
std::vector<Site> instructionsOf(const std::string &ptx, const std::string &variant) {
  std::vector<Site> sites;
  size_t at = ptx.find("_" + variant + "("), end = std::min(ptx.find(".entry", at), ptx.size());
  while ((at = ptx.find_first_not_of(" \t\n{};", at)) < end) {
    bool guard = ptx[at] == '@';
    size_t word = ptx.find_first_of(" \t\n;", at);
    size_t stop = guard || ptx[word - 1] == ':' ? word : ptx.find_first_of(";\n", at);
    if (ptx[stop] == ';' && std::islower(ptx[at]))
      sites.push_back({at, stop, ptx.substr(at, word - at), ptx.substr(word, stop - word)});
    at = stop;
  }
  return sites;
}

bool synchronises(const Site &site) {
  static const std::regex pattern(
      R"((bar|barrier|fence|membar)\..*|wgmma\.fence.*|)"
      R"(mbarrier\.(arrive|try_wait|test_wait).*|.*\.(commit_group|wait_).*)");
  return std::regex_match(site.opcode, pattern);
}

std::string without(std::string ptx, const Site &site) {
  std::string passes = text("mov.pred", site.operands.substr(0, site.operands.find(',')), ", 1");
  return ptx.replace(site.begin, site.end - site.begin,
                     site.opcode.find("_wait") != std::string::npos ? passes : "nanosleep.u32 0");
}

/// An instruction that an example can do without. It is known by patterns for the opcodes just
/// before and after it, among those that synchronise or touch memory, each followed by a space.
struct Redundancy {
  const char *file, *before, *opcode, *after, *reason;
};

constexpr const char *ringIsFresh =
    "it frees a ring's slots before the first copies, but this ring is only used once in a block";
constexpr const char *turnIsLeftOver =
    "it takes the turn that is left over, so that no barrier is half reached when the block ends";

const Redundancy redundancies[] = {
    {"matmul.tile", "^", "bar.sync", R"(cp\.async\.(cg|commit))", ringIsFresh},
    {"attn.tile", R"(^(ld.global\S* st.shared\S* )?)", "bar.sync", R"(cp\.async\.(cg|commit))",
     ringIsFresh},
    {"matmul.tile", R"(try_wait\S* \S*expect_tx\S* cp.async.bulk.tensor\S* )", "mbarrier.try_wait",
     R"(\S*expect_tx)",
     "the rings of A and B are released together, so the wait for a free slot of A covers B's"},
    {"attn.tile", R"(bar.sync \S*try_wait\S* \S*expect_tx\S* cp.async.bulk.tensor\S* )",
     "mbarrier.try_wait", R"(\S*expect_tx)",
     "the slot for a program's first keys was released before the one that its producer waited for "
     "last, to load the previous program's last values"},
    {"matmul.tile", R"(cp.async.bulk.wait_group\S* )", "bar.sync", "$", turnIsLeftOver},
    {"attn.tile", R"(cp.async.bulk.wait_group\S* )", "bar.sync", "$", turnIsLeftOver},
    {"attn.tile", "", "bar.sync", "st.global",
     "it keeps loads before stores in case the result is an input; but all that was loaded has "
     "already passed a barrier on its way through shared memory, so even a run in place is right"},
};

bool isRedundant(const std::string &file, const std::vector<Site> &sites, const Site &site) {
  static const std::regex touchesMemory(R"(^wgmma|\.shared|^(ld|st)\.global)");
  std::string before, after;
  for (const Site &other : sites) {
    std::string &side = &other < &site ? before : after;
    if (&other != &site && !side.ends_with(other.opcode + " ") &&
        (synchronises(other) || std::regex_search(other.opcode, touchesMemory)))
      side += other.opcode + " ";
  }
  return std::ranges::any_of(redundancies, [&](const Redundancy &rule) {
    return file == rule.file && site.opcode.starts_with(rule.opcode) &&
           std::regex_search(before, std::regex(text(rule.before, "$"))) &&
           std::regex_search(after, std::regex(text("^", rule.after)));
  });
}

/// The workloads are sizes of one example. It is enough for any of them to catch a mutant.
void mutate(const std::string &arch, const std::string &variant,
            const std::vector<Workload> &workloads) {
  const Workload &workload = workloads[0];
  std::string ptx = tile::Module::open(text(TILE_EXAMPLES, "/", workload.file),
                                       {.definitions = workload.definitions, .arch = arch})
                        .value()
                        .emit()
                        .value();
  std::string path = text(testing::TempDir(), "tile-mutant-", getpid(), ".ptx");
  auto judge = [&](const std::string &module) {
    std::ofstream(path) << module;
    tile::Module opened = tile::Module::open(path).value();
    std::filesystem::remove(path);
    std::string verdict;
    for (size_t i = 0; i < workloads.size() && verdict.empty(); ++i)
      verdict = workloads[i].judge(opened);
    return verdict;
  };
  ASSERT_EQ(judge(ptx), "");

  std::vector<Site> sites = instructionsOf(ptx, variant);
  int caught = 0, redundant = 0;
  for (const Site &site : sites) {
    if (!synchronises(site))
      continue;
    std::string verdict = judge(without(ptx, site));
    // A mutant that cannot even be loaded would prove nothing.
    ASSERT_TRUE(verdict.empty() || verdict.starts_with("wrong result") ||
                verdict.find("at PTX line") != std::string::npos)
        << verdict;
    ++(verdict.empty() ? redundant : caught);
    EXPECT_TRUE(!verdict.empty() || isRedundant(workload.file, sites, site))
        << "nothing notices the loss of `" << site.opcode << "` on line "
        << std::count(ptx.begin(), ptx.begin() + site.begin, '\n') + 1 << " of " << workload.file
        << "'s PTX";
  }
  EXPECT_GT(caught, redundant);
  testing::Test::RecordProperty("caught", caught);
  testing::Test::RecordProperty("redundant", redundant);
}

struct Mutation : testing::TestWithParam<const char *> {};
INSTANTIATE_TEST_SUITE_P(On, Mutation, testing::Values("sm_90a", "sm_80"),
                         [](const auto &info) { return info.param; });

// The fast variants get several programs for each multiprocessor, with fewer steps than a ring has
// slots and with more.
TEST_P(Mutation, FastMatmul) {
  mutate(GetParam(), "fast", {matmul(776, 200, 56, false), matmul(776, 200, 328, false)});
}
TEST_P(Mutation, FastAttention) {
  mutate(GetParam(), "fast",
         {attention(10, 40, 100, 128, false, false), attention(7, 40, 520, 128, false, false)});
}
TEST_P(Mutation, FastCausalAttention) {
  mutate(GetParam(), "fast",
         {attention(10, 100, 100, 64, true, false), attention(3, 520, 520, 64, true, false)});
}
TEST_P(Mutation, GeneralMatmul) { mutate(GetParam(), "general", {matmul(100, 200, 131, true)}); }
TEST_P(Mutation, GeneralAttention) {
  // One program may write its result over its values.
  Workload inPlace = attention(1, 100, 100, 128, false, true);
  inPlace.overwritten = 2;
  mutate(GetParam(), "general", {attention(1, 100, 260, 128, false, true), inPlace});
}

} // namespace
} // namespace tilec::sim::test
