//===- Batches.cpp - Cuts batches from a text -----------------------------===//
#include "Batches.h"

namespace train {
namespace {

/// Output `index` of SplitMix64.
std::uint64_t randomAt(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

} // namespace

Batches::Batches(const Path &file, std::int64_t rows, std::int64_t context, std::uint64_t seed)
    : text(readFile(file)), rows(rows), length(context + 1), seed(seed) {
  if (text.empty())
    fail(file, "it is empty");
  if (text.size() < length)
    fail(file, "it is too short: a context of " + std::to_string(context) + " needs " +
                   std::to_string(length) + " bytes, and it has " + std::to_string(text.size()));
}

std::string Batches::at(std::uint64_t step) const {
  std::string batch;
  for (std::uint64_t row = 0; row < rows; ++row)
    batch.append(text, randomAt(seed, step * rows + row) % (text.size() - length + 1), length);
  return batch;
}

} // namespace train
