//===- LikelyFacts.cpp - What a fast variant assumes ahead of time --------===//
#include "runtime/core/LikelyFacts.h"

#include "manifest/Linear.h"
#include "runtime/core/Frame.h"
#include "runtime/core/Message.h"
#include "target/Target.h"

#include <algorithm>

namespace tilec::core {

using namespace manifest;
using sm::vectorBytes;

namespace {

/// A tensor that has the facts of a row-major one, whose rows are padded to a multiple of
/// `rowBytes`. Its other axes all share one stride, so that no product of extents overflows.
Tensor sampleOf(ElementType type, std::vector<std::int64_t> shape, int rowBytes) {
  Tensor tensor{vectorBytes, type, std::move(shape)};
  if (tensor.rank() == 0)
    return tensor;
  std::int64_t unit = std::max(rowBytes / bytesOf(type), 1);
  tensor.strides.assign(tensor.rank(),
                        (std::min(tensor.shape.back(), maxExtent) + unit - 1) / unit * unit);
  tensor.strides.back() = 1;
  return tensor;
}

/// A scalar, or a count of tiles, is not taken to span whole vectors.
Call sampleCall(const Signature &signature, Operands examples) {
  return {.scalars = std::vector<Scalar>(signature.arguments.size(), std::int64_t{3}),
          .dimensions = likelyDimensions(signature, examples)};
}

void fillSamples(Frame &frame, const Signature &signature, Operands examples) {
  for (std::size_t i = 0; i < signature.arguments.size(); ++i) {
    const Argument &argument = signature.arguments[i];
    std::vector<std::int64_t> shape;
    for (const Extent &extent : argument.absent ? std::span<const Extent>() : argument.shape)
      shape.push_back(frame.extentOf(extent.value));
    const Tensor *example = tensorAt(examples, i);
    frame.tensors[i] = example ? *example : sampleOf(argument.type, shape, 1);
    frame.tensors[i].type = argument.type;
  }
}

} // namespace

Status checkExamples(const Signature &signature, Operands examples) {
  if (examples.size() > signature.arguments.size())
    return wrongArgument("`", signature.name, "` takes ", signature.arguments.size(),
                         " arguments, not ", examples.size());
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const Argument &argument = signature.arguments[i];
    const Tensor *example = tensorAt(examples, i);
    if (!example && argument.isTensor && !std::holds_alternative<None>(examples[i]))
      return wrongArgument("the example of `", argument.name, "` must be a tensor");
    if (!example)
      continue;
    if (!argument.isTensor || argument.absent || example->shape.size() != argument.shape.size())
      return wrongArgument("argument `", argument.name, "` takes no tensor of rank ",
                           example->rank());
    for (int axis = 0; axis < example->rank(); ++axis) {
      const Extent &extent = argument.shape[axis];
      std::int64_t found = example->shape[axis];
      if (found <= 0 || found > maxNarrowExtent ||
          (extent.value.op == Op::Constant && evaluateInteger(extent.value, {}, {}) != found))
        return wrongArgument("the example of `", argument.name, "` cannot have ", found,
                             " on axis ", axis, ", which is `", extent.text, "`");
    }
  }
  Call call = sampleCall(signature, examples);
  for (std::size_t i = 0; i < examples.size(); ++i)
    for (int axis = 0; tensorAt(examples, i) && axis < tensorAt(examples, i)->rank(); ++axis)
      if (const Extent &extent = signature.arguments[i].shape[axis];
          extent.value.op == Op::Dimension &&
          call.dimensions[extent.value.index] != tensorAt(examples, i)->shape[axis])
        return wrongArgument("the examples disagree about `", extent.text, "`");
  return {};
}

std::vector<std::int64_t> likelyDimensions(const Signature &signature, Operands examples) {
  std::vector dimensions(signature.dimensions.size(), likelySize);
  // An axis where a dimension stands alone has the last word.
  for (bool alone : {false, true})
    for (std::size_t i = 0; i < examples.size(); ++i)
      for (int axis = 0; tensorAt(examples, i) && axis < tensorAt(examples, i)->rank(); ++axis) {
        const Expr &extent = signature.arguments[i].shape[axis].value;
        std::optional<Linear> term = asLinear(extent);
        if (term && term->leaf == Op::Dimension && alone == (extent.op == Op::Dimension))
          dimensions[term->index] =
              std::max<std::int64_t>(
                  tensorAt(examples, i)->shape[axis] - std::max(term->offset, -maxExtent), 0) /
              term->scale;
      }
  return dimensions;
}

Facts likelyFacts(const Signature &signature, Operands examples) {
  Facts facts{{}, /*narrow=*/true, /*disjoint=*/true};
  if (!examples.empty()) {
    Call call = sampleCall(signature, examples);
    Frame frame(signature, call, {});
    fillSamples(frame, signature, examples);
    for (std::size_t i = 0; i < signature.arguments.size(); ++i)
      if (!signature.arguments[i].absent)
        facts.arguments.push_back(observe(frame.tensors[i]));
    return facts;
  }
  for (const Argument &argument : signature.arguments) {
    if (argument.absent)
      continue;
    TensorFacts &each = facts.arguments.emplace_back();
    if (argument.shape.empty())
      continue;
    const Expr &row = argument.shape.back().value;
    bool whole = row.op != Op::Constant ||
                 evaluateInteger(row, {}, {}) % (vectorBytes / bytesOf(argument.type)) == 0;
    each = {int(argument.shape.size()) - 1, whole || argument.shape.size() == 1, whole};
  }
  return facts;
}

std::vector<Facts> likelyFacts(const Signature &func, const manifest::LaunchPlan &plan,
                               std::span<const Signature *const> kernels, Operands examples) {
  Call call = sampleCall(func, examples);
  Frame frame(func, call, plan.temporaries);
  fillSamples(frame, func, examples);
  auto tensor = frame.tensors.begin() + std::ssize(func.arguments);
  for (const Temporary &temporary : plan.temporaries) {
    std::vector<std::int64_t> shape(temporary.shape.size());
    std::ranges::transform(temporary.shape, shape.begin(),
                           [&](const Expr &extent) { return frame.extentOf(extent); });
    *tensor++ = sampleOf(temporary.type, shape, vectorBytes);
  }

  std::vector<Facts> all(kernels.size());
  std::vector<bool> seen(kernels.size());
  auto visit = [&](const Step &step) {
    for (const manifest::Candidate &candidate : step)
      for (const Launch &launch : candidate.launches) {
        if (seen[launch.kernel])
          continue;
        seen[launch.kernel] = true;
        Facts &facts = all[launch.kernel] = {{}, /*narrow=*/true, /*disjoint=*/true};
        for (std::size_t i = 0; i < launch.operands.size(); ++i)
          if (const auto *view = std::get_if<View>(&launch.operands[i]))
            facts.arguments.push_back(observe(frame.viewOf(*view)));
          else if (!kernels[launch.kernel]->arguments[i].absent)
            facts.arguments.emplace_back();
      }
  };
  std::ranges::for_each(plan.steps, visit);
  std::ranges::for_each(plan.snapshots, visit, &Snapshot::step);
  for (std::size_t i = 0; i < kernels.size(); ++i)
    if (!seen[i])
      all[i] = likelyFacts(*kernels[i]);
  return all;
}

} // namespace tilec::core
