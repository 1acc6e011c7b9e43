//===- Measure.cpp - Sizes and strides at one sample ----------------------===//
#include "fusion/schedule/Measure.h"

#include "fusion/terms/Ragged.h"
#include "fusion/terms/Sizes.h"
#include "manifest/Element.h"

#include <cmath>

namespace tilec::fusion {

int64_t Measure::valueOf(Term term) {
  auto [place, isNew] = values.try_emplace(term);
  if (isNew && isKnownAtLaunch(term))
    place->second = evaluateInteger(exprOf(pool, term), sample.dimensions, sample.arguments);
  return place->second;
}

int64_t Measure::extentOf(Term axis) {
  if (auto known = extents.find(axis); known != extents.end())
    return known->second;
  Term sharers = sharersOf(axis->extent());
  int64_t bound = std::max<int64_t>(valueOf(axis->extent()), 1);
  return extents[axis] = sharers
                             ? llvm::divideCeilSigned(bound, std::max<int64_t>(valueOf(sharers), 1))
                             : bound;
}

double Measure::elements(llvm::ArrayRef<Term> axes) {
  double count = 1;
  for (Term axis : axes)
    count *= static_cast<double>(extentOf(axis));
  return count;
}

llvm::SmallVector<double> Measure::stridesOf(int tensor) {
  llvm::SmallVector<double> shape;
  auto add = [&](const manifest::Expr &extent) {
    shape.push_back(
        std::max(manifest::toDouble(evaluate(extent, sample.dimensions, sample.arguments)), 1.0));
  };
  int arguments = pool.signature.arguments.size();
  if (tensor < arguments)
    for (const manifest::Extent &extent : pool.signature.arguments[tensor].shape)
      add(extent.value);
  else
    llvm::for_each(pool.temporaries[tensor - arguments].shape, add);
  auto order = llvm::to_vector(llvm::seq<int>(shape.size()));
  if (tensor < std::min<int>(arguments, sample.orders.size()) &&
      sample.orders[tensor].size() == shape.size())
    order.assign(sample.orders[tensor].begin(), sample.orders[tensor].end());
  int vector = tensor < arguments ? 1 : sm::vectorBytes / bytesOf(pool.typeOfTensor(tensor));
  llvm::SmallVector<double> strides(shape.size());
  double span = 1;
  for (int axis : llvm::reverse(order)) {
    strides[axis] = span;
    span = std::ceil(span * shape[axis] / vector) * vector;
  }
  strides.push_back(span);
  return strides;
}

} // namespace tilec::fusion
