//===- MinimumCut.h - The lightest nodes that part sources from sinks -----===//
#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace tilec::gradient {

class MinimumCut {
public:
  /// Nodes are numbered from 0. A source's weight is finite.
  int addNode(double weight, llvm::ArrayRef<int> predecessors, bool isSource);
  void addSink(int node);
  /// Whether each node is in the cut. Of equal cuts, it takes the one nearest the sinks.
  std::vector<bool> solve();

private:
  /// Edge `i ^ 1` is the reverse of edge `i`.
  struct Edge {
    int to;
    double room;
  };

  void addEdge(int from, int to, double room);
  /// For each vertex that can still reach the sink, the edge to take from it; otherwise -1.
  std::vector<int> pathsToSink() const;

  std::vector<Edge> edges;
  /// The edges that leave the source, the sink, and then each node's entry and exit.
  std::vector<std::vector<int>> leaving = {{}, {}};
};

} // namespace tilec::gradient
