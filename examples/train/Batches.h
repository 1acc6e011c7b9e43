//===- Batches.h - Cuts batches from a text -------------------------------===//
#pragma once

#include "Files.h"

namespace train {

class Batches {
public:
  /// Each of a batch's `rows` has `context` bytes, and one more for the last of those to predict.
  Batches(const Path &file, std::int64_t rows, std::int64_t context, std::uint64_t seed);

  /// Rows from random places. They depend only on the seed and `step`, so a run that goes on from
  /// a checkpoint sees what an unbroken one would.
  std::string at(std::uint64_t step) const;

private:
  std::string text;
  std::uint64_t rows, length, seed;
};

} // namespace train
