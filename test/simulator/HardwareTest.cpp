//===- HardwareTest.cpp - The simulator gives the bytes that a GPU gave ---===//
#include "test/simulator/Harness.h"

#include <fstream>
#include <map>

namespace tilec::sim::test {
namespace {

class Hardware : public testing::TestWithParam<size_t> {};

TEST_P(Hardware, AgreesWithRecording) {
  auto [family, probes] = families[GetParam()];
  std::ifstream file(text(TILE_RECORDINGS, "/", family, ".txt"));
  std::map<std::string, std::string> recorded;
  for (std::string line; std::getline(file, line);)
    if (size_t space = line.find(' '); !line.starts_with('#'))
      recorded[line.substr(0, space)] = line.substr(space + 1);

  for (const Probe &probe : probes()) {
    Outcome outcome = simulate(probe);
    EXPECT_EQ(outcome.error, "") << probe.name;
    EXPECT_EQ(toHex(outcome.output), recorded[probe.name]) << probe.name;
    recorded.erase(probe.name);
  }
  EXPECT_TRUE(recorded.empty()) << "no probe is named " << recorded.begin()->first;
}

INSTANTIATE_TEST_SUITE_P(Simulator, Hardware, testing::Range<size_t>(0, std::size(families)),
                         [](const auto &info) { return families[info.param].first; });

} // namespace
} // namespace tilec::sim::test
