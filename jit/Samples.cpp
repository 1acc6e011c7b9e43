//===- Samples.cpp - The calls that a func is planned for -----------------===//
#include "jit/Samples.h"

#include "dialects/tile/ExprAttr.h"
#include "runtime/core/LikelyFacts.h"
#include "runtime/core/Overlap.h"

#include <bit>
#include <numeric>
#include <set>

namespace tilec::jit {
namespace {

constexpr std::int64_t largestExact = 16;
/// A longer row fills the registers of a cluster, where a little padding costs a resident block.
constexpr std::int64_t longestCoarse = 32768;

std::int64_t roundUp(std::int64_t size) {
  std::int64_t magnitude = std::abs(std::clamp(size, -manifest::maxExtent, manifest::maxExtent));
  if (magnitude <= largestExact)
    return size;
  auto power = std::int64_t(std::bit_ceil(std::uint64_t(magnitude)));
  auto bound = std::int64_t(llvm::alignTo(magnitude, power / (magnitude > longestCoarse ? 16 : 8)));
  // Whether rows are whole vectors decides a plan too.
  bound -= bound % 8 || magnitude % 8 == 0 ? 0 : magnitude % 4 ? 1 : 4;
  return size < 0 ? -bound : bound;
}

/// An axis of one element has no stride to speak of, and keeps its place. One that repeats an
/// element is no use for coalescing, and comes first.
std::vector<int> orderOf(const core::Tensor &tensor) {
  std::vector<int> order(tensor.rank()), places;
  std::iota(order.begin(), order.end(), 0);
  llvm::copy_if(order, std::back_inserter(places), [&](int at) { return tensor.shape[at] > 1; });
  std::vector<int> sorted = places;
  auto reach = [&](int axis) {
    return tensor.strides[axis] == 0 ? HUGE_VAL : std::abs(double(tensor.strides[axis]));
  };
  std::ranges::sort(sorted, {}, [&](int axis) { return std::pair(-reach(axis), axis); });
  if (sorted == places || tensor.empty())
    return {};
  for (auto [place, axis] : llvm::zip_equal(places, sorted))
    order[place] = axis;
  return order;
}

fusion::Sample withUnitScalars(const manifest::Signature &func,
                               std::vector<std::int64_t> dimensions, core::Operands operands) {
  fusion::Sample sample{std::move(dimensions)};
  for (auto [index, argument] : llvm::enumerate(func.arguments)) {
    const core::Tensor *tensor = core::tensorAt(operands, index);
    sample.arguments.push_back(isFloat(argument.type) ? manifest::Scalar(1.0) : std::int64_t{1});
    sample.orders.push_back(tensor ? orderOf(*tensor) : std::vector<int>());
  }
  return sample;
}

/// Where an axis of one element is the last, its stride says nothing of the others'.
bool isDense(const core::Tensor &tensor, std::vector<int> order) {
  if (order.empty())
    llvm::append_range(order, llvm::seq(tensor.rank()));
  std::int64_t span = 1;
  for (int axis : llvm::reverse(order)) {
    if (tensor.strides[axis] != span && (tensor.shape[axis] > 1 || span == 1))
      return false;
    span *= tensor.shape[axis];
  }
  return tensor.rank() > 1 && !tensor.empty();
}

/// Whether the plan reads a snapshot in its place, whose rows may be padded.
bool isCopied(const manifest::Argument &argument, const core::Tensor &tensor,
              const core::Call &call) {
  return argument.mode == manifest::Mode::In && core::mayBeOverwritten(tensor, call);
}

void collectArguments(const manifest::Expr &expr, std::set<int> &found) {
  if (expr.op == manifest::Op::Argument)
    found.insert(expr.index);
  for (const manifest::Expr &operand : expr.operands)
    collectArguments(operand, found);
}

void collectConditions(const manifest::Expr &expr, std::vector<manifest::Expr> &found) {
  if (expr.op == manifest::Op::Select && !llvm::is_contained(found, expr.operands[0]))
    found.push_back(expr.operands[0]);
  for (const manifest::Expr &operand : expr.operands)
    collectConditions(operand, found);
}

std::vector<manifest::Expr> conditionsOf(const manifest::Signature &func) {
  std::vector<manifest::Expr> found;
  for (const manifest::Argument &argument : func.arguments)
    for (const manifest::Extent &extent : argument.shape)
      collectConditions(extent.value, found);
  return found;
}

} // namespace

std::vector<int> sizeArgumentsOf(tile::FuncOp func) {
  manifest::Signature signature = tile::signatureOf(func);
  std::set<int> found;
  for (const manifest::Argument &argument : signature.arguments)
    for (const manifest::Extent &extent : argument.shape)
      collectArguments(extent.value, found);
  for (const manifest::Extent &extent : tile::extentsOf(func))
    collectArguments(extent.value, found);
  for (const manifest::Temporary &temporary : tile::temporariesOf(func))
    for (const manifest::Expr &extent : temporary.shape)
      collectArguments(extent, found);
  for (const manifest::Operand &input : tile::inputsOf(func))
    if (const auto *view = std::get_if<manifest::View>(&input))
      for (const manifest::View::Axis &axis : view->axes) {
        collectArguments(axis.extent, found);
        collectArguments(axis.step, found);
      }
  std::erase_if(found, [&](int index) { return isFloat(signature.arguments[index].type); });
  return {found.begin(), found.end()};
}

fusion::Sample sampleOf(const manifest::Signature &func, const core::Call &call) {
  fusion::Sample sample = withUnitScalars(func, call.dimensions, call.operands);
  sample.arguments = call.scalars;
  return sample;
}

fusion::Sample sizeClassOf(const manifest::Signature &func, std::span<const int> sizeArguments,
                           const core::Call &call) {
  fusion::Sample sample = withUnitScalars(func, call.dimensions, call.operands);
  llvm::transform(sample.dimensions, sample.dimensions.begin(), roundUp);
  for (auto [index, order] : llvm::enumerate(sample.orders))
    if (const core::Tensor *tensor = core::tensorAt(call.operands, index);
        tensor && isDense(*tensor, order) && !isCopied(func.arguments[index], *tensor, call))
      sample.dense.push_back(static_cast<int>(index));
  for (int index : sizeArguments)
    sample.arguments[index] = roundUp(std::get<std::int64_t>(call.scalars[index]));
  for (const manifest::Expr &condition : conditionsOf(func))
    sample.truths.push_back(evaluateInteger(condition, call.dimensions, call.scalars) != 0);
  return sample;
}

void settle(mlir::ModuleOp module, const manifest::Signature &func, std::span<const int> truths) {
  llvm::DenseMap<mlir::Attribute, int> known;
  for (auto [condition, truth] : llvm::zip_equal(conditionsOf(func), truths))
    known[tile::attributeOf(module.getContext(), condition)] = truth;
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([&](tile::ExprAttr expr) {
    bool isKnown = expr.getOp() == manifest::Op::Select && known.contains(expr.getOperands()[0]);
    return isKnown ? expr.getOperands()[known[expr.getOperands()[0]] ? 1 : 2] : expr;
  });
  replacer.recursivelyReplaceElementsIn(module);
}

std::optional<fusion::Sample> sampleFrom(const tile::EntryModule &func, core::Operands examples) {
  fusion::Sample sample =
      withUnitScalars(func.signature, core::likelyDimensions(func.signature, examples), examples);
  bool isShown = llvm::any_of(
      examples, [](const auto &each) { return std::holds_alternative<core::Tensor>(each); });
  for (int index : sizeArgumentsOf(func.func())) {
    const auto *given =
        index < std::ssize(examples) ? std::get_if<std::int64_t>(&examples[index]) : nullptr;
    isShown |= given != nullptr;
    sample.arguments[index] =
        given ? *given : func.signature.arguments[index].defaultValue.value_or(core::likelySize);
  }

  return isShown ? std::optional(sample) : std::nullopt;
}

std::vector<manifest::Facts> likelyFactsOf(const manifest::Signature &func,
                                           const fusion::Planned &planned,
                                           core::Operands examples) {
  std::vector<const manifest::Signature *> signatures;
  signatures.reserve(planned.kernels.size());
  for (const tile::EntryModule &kernel : planned.kernels)
    signatures.push_back(&kernel.signature);
  return core::likelyFacts(func, planned.plan, signatures, examples);
}

} // namespace tilec::jit
