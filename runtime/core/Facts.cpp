//===- Facts.cpp - What compiled code may assume of a call ----------------===//
#include "runtime/core/Facts.h"

#include "runtime/core/Message.h"
#include "target/Target.h"

#include <algorithm>

namespace tilec::core {

using namespace manifest;
using sm::vectorBytes;

namespace {

constexpr std::int64_t strideBytesLimit = std::int64_t{1} << 40;

/// The most that is true of `tensor` with `unitAxis` as its contiguous axis.
TensorFacts factsAlong(const Tensor &tensor, int unitAxis) {
  if (unitAxis < 0 || (tensor.shape[unitAxis] > 1 && tensor.strides[unitAxis] != 1))
    return {};
  int vector = vectorBytes / bytesOf(tensor.type);
  bool aligned = !tensor.empty() && tensor.data % vectorBytes == 0;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    std::int64_t stride = tensor.strides[axis];
    if (axis != unitAxis && tensor.shape[axis] > 1)
      aligned &=
          stride > 0 && stride % vector == 0 && stride < strideBytesLimit / bytesOf(tensor.type);
  }
  return {unitAxis, aligned, aligned && tensor.shape[unitAxis] % vector == 0};
}

bool isNarrow(const Call &call) {
  auto fits = [](std::int64_t extent) { return extent <= maxNarrowExtent; };
  auto tensorFits = [&](const BoundArgument &argument) {
    return !argument.tensor || std::ranges::all_of(argument.tensor->shape, fits);
  };
  return fits(call.programs) && std::ranges::all_of(call.dimensions, fits) &&
         std::ranges::all_of(call.arguments, tensorFits);
}

} // namespace

TensorFacts observe(const Tensor &tensor) {
  for (int axis = tensor.rank(); axis-- > 0;)
    if (tensor.shape[axis] > 1 && tensor.strides[axis] == 1)
      return factsAlong(tensor, axis);
  return factsAlong(tensor, tensor.rank() - 1);
}

Facts observeFacts(const Call &call) {
  Facts facts{{}, isNarrow(call), call.disjoint};
  facts.arguments.reserve(call.arguments.size());
  for (const BoundArgument &argument : call.arguments)
    facts.arguments.push_back(argument.tensor ? observe(*argument.tensor) : TensorFacts());
  return facts;
}

std::optional<std::string> findBrokenFact(const Facts &facts, const Call &call) {
  for (std::size_t i = 0; i < facts.arguments.size(); ++i) {
    if (!call.arguments[i].tensor)
      continue;
    const std::string &name = call.arguments[i].name();
    TensorFacts needed = facts.arguments[i];
    TensorFacts found = factsAlong(*call.arguments[i].tensor, needed.unitAxis);
    if (found.unitAxis != needed.unitAxis)
      return concat("`", name, "` has stride 1 on axis ", needed.unitAxis);
    if (needed.aligned && !found.aligned)
      return concat("`", name,
                    "` is not empty, and its start and strides are positive multiples of 16 bytes");
    if (needed.wholeVectors && !found.wholeVectors)
      return concat("axis ", needed.unitAxis, " of `", name, "` spans a multiple of 16 bytes");
  }
  if (facts.narrow && !isNarrow(call))
    return "no extent, nor the count of programs, exceeds 2^30";
  if (facts.disjoint && !call.disjoint)
    return "no written tensor is also another argument";
  return std::nullopt;
}

Facts noFacts(const Signature &signature) {
  return {
      std::vector<TensorFacts>(std::ranges::count(signature.arguments, false, &Argument::absent))};
}

} // namespace tilec::core
