//===- MinimumCut.cpp - The lightest nodes that part sources from sinks ---===//
//
// Each node is an edge from its entry to its exit. Edmonds and Karp's method fills
// the shortest paths until none is left.
//
//===----------------------------------------------------------------------===//
#include "gradient/MinimumCut.h"

#include <cmath>

namespace tilec::gradient {

constexpr int source = 0, sink = 1;

static int entryOf(int node) { return 2 + 2 * node; }
static int exitOf(int node) { return 3 + 2 * node; }

void MinimumCut::addEdge(int from, int to, double room) {
  leaving[from].push_back(edges.size());
  edges.push_back({to, room});
  leaving[to].push_back(edges.size());
  edges.push_back({from, 0});
}

int MinimumCut::addNode(double weight, llvm::ArrayRef<int> predecessors, bool isSource) {
  int node = int(leaving.size() / 2) - 1;
  leaving.resize(leaving.size() + 2);
  addEdge(entryOf(node), exitOf(node), weight);
  for (int predecessor : predecessors)
    addEdge(exitOf(predecessor), entryOf(node), HUGE_VAL);
  if (isSource)
    addEdge(source, entryOf(node), HUGE_VAL);
  return node;
}

void MinimumCut::addSink(int node) { addEdge(exitOf(node), sink, HUGE_VAL); }

std::vector<int> MinimumCut::pathsToSink() const {
  std::vector<int> paths(leaving.size(), -1), reached{sink};
  for (size_t next = 0; next < reached.size(); ++next)
    for (int back : leaving[reached[next]])
      if (int from = edges[back].to; from != sink && paths[from] < 0 && edges[back ^ 1].room > 0) {
        paths[from] = back ^ 1;
        reached.push_back(from);
      }
  return paths;
}

std::vector<bool> MinimumCut::solve() {
  std::vector<int> paths = pathsToSink();
  for (; paths[source] >= 0; paths = pathsToSink()) {
    double flow = HUGE_VAL;
    for (int at = source; at != sink; at = edges[paths[at]].to)
      flow = std::min(flow, edges[paths[at]].room);
    for (int at = source; at != sink; at = edges[paths[at]].to) {
      edges[paths[at]].room -= flow;
      edges[paths[at] ^ 1].room += flow;
    }
  }
  std::vector<bool> isCut(leaving.size() / 2 - 1);
  for (int node = 0; node < std::ssize(isCut); ++node)
    isCut[node] = paths[entryOf(node)] < 0 && paths[exitOf(node)] >= 0;
  return isCut;
}

} // namespace tilec::gradient
