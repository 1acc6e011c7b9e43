//===- Batcher.cpp - Decides which tokens go into each step ---------------===//
#include "Batcher.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace llama {

Capacity capacityFor(const std::vector<Request> &requests, const Flags &flags) {
  std::vector<std::int64_t> needs;
  std::uint64_t tokens = 0;
  for (const Request &request : requests) {
    needs.push_back(request.pagesNeeded());
    tokens += request.promptLength;
  }
  std::ranges::sort(needs, std::greater());
  std::int64_t sequences = std::min(flags.batch, std::ssize(requests));
  std::int64_t pages = flags.cache ? (flags.cache + pageTokens - 1) / pageTokens
                                   : std::reduce(needs.begin(), needs.begin() + sequences);
  if (pages < needs[0])
    throw std::runtime_error("the longest prompt and its answer need a `--cache` of " +
                             std::to_string(needs[0] * pageTokens) + ", or fewer `--tokens`");
  // Round sizes let later runs find their kernels in the disk cache.
  auto rounded = [](std::uint64_t size) { return std::int64_t(std::bit_ceil(size)); };
  return {.sequences = sequences,
          .tokens = std::max(sequences, std::min(flags.chunk, rounded(tokens))),
          .pages = pages,
          .pagesEach = rounded(needs[0])};
}

Batcher::Batcher(std::vector<Request> &requests, Capacity capacity, std::set<int> lastTokens,
                 bool keepsLogits)
    : requests(requests), capacity(capacity), lastTokens(std::move(lastTokens)),
      keepsLogits(keepsLogits), freePages(capacity.pages) {
  std::iota(freePages.begin(), freePages.end(), 0);
}

void Batcher::admit() {
  for (; waiting < requests.size() && std::ssize(running) < capacity.sequences; ++waiting) {
    std::int64_t needed = requests[waiting].pagesNeeded();
    if (needed > std::ssize(freePages))
      return;
    running.push_back({.request = waiting, .pages = {freePages.end() - needed, freePages.end()}});
    freePages.resize(freePages.size() - needed);
  }
}

void Batcher::step(Model &model) {
  admit();
  std::vector<Piece> pieces;
  std::size_t spare = capacity.tokens - running.size();
  for (Running &each : running) {
    std::span<const int> unread = std::span(requests[each.request].tokens).subspan(each.cached);
    std::size_t count = std::min(unread.size(), 1 + spare);
    pieces.push_back({int(each.request), int(each.cached), unread.first(count), each.pages});
    spare -= count - 1;
    each.cached += count;
  }

  std::vector<int> chosen = model.step(pieces);
  for (std::size_t i = 0; i < running.size(); ++i) {
    Request &request = requests[running[i].request];
    if (running[i].cached < request.tokens.size())
      continue; // Its prompt goes on.
    request.tokens.push_back(chosen[i]);
    if (keepsLogits)
      model.appendLogits(i, request.logits);
    request.hasEnded =
        lastTokens.contains(chosen[i]) || request.tokens.size() == request.mostTokens;
    if (request.hasEnded)
      std::ranges::copy(running[i].pages, std::back_inserter(freePages));
  }
  std::erase_if(running, [&](const Running &each) { return requests[each.request].hasEnded; });
}

} // namespace llama
