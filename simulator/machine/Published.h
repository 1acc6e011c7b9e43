//===- Published.h - What clusters have released through global memory ----===//
//
// A vector clock for the whole grid: for each cluster, the time of each of its
// agents. A counter that 10,000 blocks add to with `acq_rel` passes on 10,000
// of these, each one cluster longer than the last. So it is a tree that is
// never changed, copies share their nodes, and a join visits only those in
// which the two differ.
//
//===----------------------------------------------------------------------===//
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace tilec::sim {

using Agent = std::uint32_t;
using Time = std::uint32_t;

class Published {
public:
  Published() = default;
  /// `times` is indexed by agent.
  Published(std::uint64_t cluster, const std::vector<Time> &times);

  Time at(std::uint64_t cluster, Agent agent) const;
  std::vector<Time> timesOf(std::uint64_t cluster) const;
  void join(const Published &other);

  bool empty() const { return !root; }
  /// Whether one is a copy of the other.
  bool operator==(const Published &) const = default;

  struct Node;

private:
  std::shared_ptr<const Node> root;
};

} // namespace tilec::sim
