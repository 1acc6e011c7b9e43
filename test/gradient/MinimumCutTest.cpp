//===- MinimumCutTest.cpp - The cut is as light as any --------------------===//
#include "gradient/MinimumCut.h"

#include <gtest/gtest.h>
#include <random>

namespace tilec::gradient {
namespace {

struct Node {
  int weight;
  std::vector<int> predecessors;
  bool isSource, isSink;
};

/// The weight of the nodes in `cut`, or a huge one if a sink can be reached without them.
int weightOf(const std::vector<Node> &nodes, const std::vector<bool> &cut) {
  std::vector<bool> reached;
  int weight = 0;
  for (const Node &node : nodes) {
    bool isCut = cut[reached.size()], entered = node.isSource;
    for (int predecessor : node.predecessors)
      entered |= reached[predecessor];
    reached.push_back(entered && !isCut);
    weight += isCut ? node.weight : entered && node.isSink ? 1000 : 0;
  }
  return weight;
}

TEST(MinimumCut, AgreesWithTryingEveryCut) {
  constexpr int count = 8;
  for (int seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<Node> nodes;
    MinimumCut graph;
    for (int number = 0; number < count; ++number) {
      Node node{int(random() % 9) + 1, {}, random() % 3 == 0, random() % 3 == 0};
      for (int earlier = 0; earlier < number; ++earlier)
        if (random() % 3 == 0)
          node.predecessors.push_back(earlier);
      graph.addNode(node.weight, node.predecessors, node.isSource);
      if (node.isSink)
        graph.addSink(number);
      nodes.push_back(node);
    }
    int least = 1000;
    for (int bits = 0; bits < 1 << count; ++bits) {
      std::vector<bool> cut(count);
      for (int number = 0; number < count; ++number)
        cut[number] = bits >> number & 1;
      least = std::min(least, weightOf(nodes, cut));
    }
    EXPECT_EQ(weightOf(nodes, graph.solve()), least) << seed;
  }
}

} // namespace
} // namespace tilec::gradient
