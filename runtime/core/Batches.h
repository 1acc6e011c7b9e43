//===- Batches.h - Which launches of a func may run together --------------===//
#pragma once

#include "manifest/LaunchPlan.h"
#include "manifest/Signature.h"

#include <set>

namespace tilec::core {

/// Divides launches, in order, into *batches*, in which none touches a tensor that another writes.
/// The next one's blocks then take each multiprocessor that one leaves.
class Batches {
public:
  /// Where arguments overlap, every launch is a batch of its own.
  explicit Batches(bool areApart) : areApart(areApart) {}

  /// Gives the number of its batch, from 1.
  int add(const manifest::Launch &launch, const manifest::Signature &kernel);

private:
  bool areApart;
  int count = 0;
  std::set<int> touched, written; ///< By the last batch.
};

} // namespace tilec::core
