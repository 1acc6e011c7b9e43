//===- Published.cpp - What clusters have released through global memory --===//
#include "simulator/machine/Published.h"

#include <algorithm>
#include <array>

namespace tilec::sim {
namespace {

/// The agents before `end`, and after those of the previous run, have one time.
struct Run {
  Agent end;
  Time time;

  bool operator==(const Run &) const = default;
};

using Tree = std::shared_ptr<const Published::Node>;

} // namespace

/// A leaf holds one cluster. A fork at depth `d` sorts clusters by bit `d` of their numbers.
struct Published::Node {
  std::array<Tree, 2> children;
  std::uint64_t cluster = 0;
  std::vector<Run> runs;

  bool isLeaf() const { return !children[0] && !children[1]; }
};

namespace {

Tree leafOf(std::uint64_t cluster, const std::vector<Time> &times) {
  auto leaf = std::make_shared<Published::Node>();
  leaf->cluster = cluster;
  for (Agent agent = 0; agent < times.size(); ++agent)
    if (agent + 1 == times.size() || times[agent + 1] != times[agent])
      leaf->runs.push_back({agent + 1, times[agent]});
  return leaf;
}

void raise(std::vector<Time> &times, const std::vector<Run> &runs) {
  Agent agent = 0;
  for (const Run &run : runs) {
    times.resize(std::max<size_t>(times.size(), run.end));
    for (; agent < run.end; ++agent)
      times[agent] = std::max(times[agent], run.time);
  }
}

const Published::Node *find(const Published::Node *node, std::uint64_t cluster) {
  for (int depth = 0; node && !node->isLeaf(); ++depth)
    node = node->children[cluster >> depth & 1].get();
  return node && node->cluster == cluster ? node : nullptr;
}

/// Gives `a` or `b` itself if that holds all of the other.
Tree merge(const Tree &a, const Tree &b, int depth) {
  if (!a || !b || a == b)
    return a ? a : b;
  if (a->isLeaf() && b->isLeaf() && a->cluster == b->cluster) {
    std::vector<Time> times;
    raise(times, a->runs);
    raise(times, b->runs);
    Tree both = leafOf(a->cluster, times);
    return both->runs == b->runs ? b : both->runs == a->runs ? a : both;
  }
  auto child = [&](const Tree &node, unsigned side) {
    if (!node->isLeaf())
      return node->children[side];
    return (node->cluster >> depth & 1) == side ? node : nullptr;
  };
  std::array children{merge(child(a, 0), child(b, 0), depth + 1),
                      merge(child(a, 1), child(b, 1), depth + 1)};
  if (children == b->children || children == a->children)
    return children == b->children ? b : a;
  return std::make_shared<Published::Node>(Published::Node{std::move(children)});
}

} // namespace

Published::Published(std::uint64_t cluster, const std::vector<Time> &times)
    : root(leafOf(cluster, times)) {}

Time Published::at(std::uint64_t cluster, Agent agent) const {
  const Node *leaf = find(root.get(), cluster);
  if (!leaf)
    return 0;
  auto run = std::ranges::upper_bound(leaf->runs, agent, {}, &Run::end);
  return run == leaf->runs.end() ? 0 : run->time;
}

std::vector<Time> Published::timesOf(std::uint64_t cluster) const {
  std::vector<Time> times;
  if (const Node *leaf = find(root.get(), cluster))
    raise(times, leaf->runs);
  return times;
}

void Published::join(const Published &other) {
  if (other.root)
    root = merge(root, other.root, 0);
}

} // namespace tilec::sim
