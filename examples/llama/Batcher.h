//===- Batcher.h - Decides which tokens go into each step -----------------===//
//
// A request joins the batch, in its turn, once there is a place for it and the
// cache has pages for its longest answer, so no answer ever stops for want of
// one. Each step gives every request in the batch one token, and spends the
// rest on prompts. A request leaves when it ends, and its pages are used again.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "Model.h"

namespace llama {

struct Request {
  std::vector<int> tokens; ///< The prompt's, and then the answer's.
  std::size_t promptLength, mostTokens;
  bool hasEnded = false;
  std::vector<float> logits; ///< A row for each token of the answer, if they are kept.

  /// The last token is never read.
  std::int64_t pagesNeeded() const { return (mostTokens - 1 + pageTokens - 1) / pageTokens; }
};

/// What these requests need under these flags.
Capacity capacityFor(const std::vector<Request> &requests, const Flags &flags);

class Batcher {
public:
  Batcher(std::vector<Request> &requests, Capacity capacity, std::set<int> lastTokens,
          bool keepsLogits);

  bool isDone() const { return running.empty() && waiting == requests.size(); }
  void step(Model &model);

private:
  struct Running {
    std::size_t request, cached = 0;
    std::vector<int> pages;
  };
  void admit();

  std::vector<Request> &requests;
  Capacity capacity;
  std::set<int> lastTokens;
  bool keepsLogits;
  std::size_t waiting = 0; ///< The first request that has not yet joined.
  std::vector<Running> running;
  std::vector<int> freePages;
};

} // namespace llama
