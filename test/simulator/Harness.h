//===- Harness.h - Runs a probe on the simulator --------------------------===//
#pragma once

#include "simulator/Simulator.h"
#include "test/simulator/probes/Probe.h"

#include <cstring>
#include <gtest/gtest.h>

namespace tilec::sim::test {

struct Outcome {
  std::string error; ///< Empty after a clean run.
  Bytes output;
  Counters counters;
  std::string printed;

  template <typename T = std::uint32_t>
  T at(size_t index) const {
    T value;
    std::memcpy(&value, &output.at(index * sizeof(T)), sizeof(T));
    return value;
  }
};

inline Outcome simulate(const Probe &probe, const Options &options = {}) {
  struct alignas(256) Line {
    std::uint8_t bytes[256];
  };
  // The gap keeps an access just past the input out of the output.
  size_t inputLines = probe.input.size() / 256 + 16;
  std::vector<Line> memory(inputLines + probe.outputBytes / 256 + 1);
  auto *in = reinterpret_cast<std::uint8_t *>(memory.data()), *out = in + 256 * inputLines;
  std::copy(probe.input.begin(), probe.input.end(), in);
  Simulator simulator(options);
  Status status = launch(simulator, probe, driver::Address(in), driver::Address(out));
  return {status ? "" : status.error().message, Bytes(out, out + probe.outputBytes),
          simulator.lastCounters(), simulator.takeOutput()};
}

/// A kernel with 4 KB each of shared memory, output, and input whose word `i` holds `i`.
inline Probe kernel(const std::string &body, std::uint32_t threads = 32) {
  Probe probe{"", body, Bytes(4096), 4096, threads, 4096};
  for (std::uint32_t i = 0; i < 1024; ++i)
    std::memcpy(&probe.input[4 * i], &i, 4);
  return probe;
}

/// In `body`, `<<wrong|right>>` is a fault and its repair.
inline std::string chooseTwin(std::string body, bool mended) {
  size_t open = body.find("<<"), bar = body.find('|', open), close = body.find(">>");
  return body.replace(open, close + 2 - open,
                      mended ? body.substr(bar + 1, close - bar - 1)
                             : body.substr(open + 2, bar - open - 2));
}

inline testing::AssertionResult mentions(const std::string &message,
                                         std::initializer_list<std::string_view> parts) {
  for (std::string_view part : parts)
    if (message.find(part) == std::string::npos)
      return testing::AssertionFailure() << "no \"" << part << "\" in \"" << message << "\"";
  return testing::AssertionSuccess();
}

} // namespace tilec::sim::test
