//===- Measure.h - Sizes and strides at one sample ------------------------===//
#pragma once

#include "fusion/Fusion.h"
#include "fusion/terms/Pool.h"

namespace tilec::fusion {

class Measure {
public:
  Measure(const Pool &pool, Sample sample) : sample(std::move(sample)), pool(pool) {}

  /// Of an integer that is known at launch, and otherwise 0.
  int64_t valueOf(Term term);
  /// At least 1, so that an empty call still gets a plan. A ragged one is taken at its mean.
  int64_t extentOf(Term axis);
  double elements(llvm::ArrayRef<Term> axes);
  /// In elements, if the tensor is dense. After the last comes its whole span.
  llvm::SmallVector<double> stridesOf(int tensor);

  const Sample sample;

private:
  const Pool &pool;
  llvm::DenseMap<Term, int64_t> values, extents;
};

} // namespace tilec::fusion
