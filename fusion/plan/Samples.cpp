//===- Samples.cpp - The calls that a plan is made for --------------------===//
#include "fusion/plan/Samples.h"

#include "fusion/schedule/Measure.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Sizes.h"
#include "manifest/Element.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

using manifest::Expr;
using manifest::Op;

constexpr int64_t usualBatch = 8, usualHead = 128, usualSequence = 2048, usualWidth = 4096,
                  usualLength = 1 << 22, usualInteger = 1024, usualRounds = 32, usualPacked = 32768;

/// A dimension, or an integer argument.
using Size = std::pair<Op, int>;

void addSizes(const Expr &expr, std::set<Size> &sizes) {
  if (expr.op == Op::Dimension || expr.op == Op::Argument)
    sizes.emplace(expr.op, expr.index);
  for (const Expr &operand : expr.operands)
    addSizes(operand, sizes);
}

std::set<Size> sizesOf(const Pool &pool, const Formula &formula,
                       function_ref<bool(Term)> counts = {}) {
  std::set<Size> sizes;
  for (Term term : formula.terms())
    if (term->kind == Kind::Axis && (!counts || counts(term)))
      addSizes(exprOf(pool, term->extent()), sizes);
  return sizes;
}

Sample changed(Sample sample, Size size, function_ref<int64_t(int64_t)> change) {
  if (size.first == Op::Dimension)
    sample.dimensions[size.second] = change(sample.dimensions[size.second]);
  else if (auto *integer = std::get_if<int64_t>(&sample.arguments[size.second]))
    *integer = change(*integer);
  return sample;
}

/// The product whose results become the weights of `dot` by way of an exponential, or null.
tile::DotOp scoresOf(tile::DotOp dot) {
  SetVector<Operation *> cone;
  auto add = [&](Value value) {
    return value.getDefiningOp() && cone.insert(value.getDefiningOp());
  };
  add(dot.getLhs());
  constexpr size_t farthest = 100;
  for (size_t next = 0; next < std::min(cone.size(), farthest); ++next)
    if (!isa<tile::DotOp>(cone[next]))
      llvm::for_each(cone[next]->getOperands(), add);
  auto scores = llvm::find_if(cone, llvm::IsaPred<tile::DotOp>);
  bool isSoftmax = llvm::any_of(cone, llvm::IsaPred<math::ExpOp, math::Exp2Op>) &&
                   llvm::any_of(cone, llvm::IsaPred<tile::ReduceOp>);
  return isSoftmax && scores != cone.end() ? cast<tile::DotOp>(*scores) : nullptr;
}

} // namespace

Sample usualSample(const Body &body) {
  const manifest::Signature &signature = body.pool.signature;
  Sample sample{std::vector<int64_t>(signature.dimensions.size())};
  std::set<Size> rounds, packed;
  for (Operation &op : body.block())
    if (Term round = body.roundOf(&op)) {
      addSizes(exprOf(body.pool, round->extent()), rounds);
      for (Value result : op.getResults())
        for (Term extent : body.shapeOf(result))
          if (Term sharers = sharersOf(extent); sharers && !sharers->integer())
            addSizes(exprOf(body.pool, (*extent)[0]), packed);
    }
  for (const manifest::Argument &argument : signature.arguments) {
    sample.arguments.push_back(isFloat(argument.type) ? manifest::Scalar(1.0) : usualInteger);
    int rank = argument.shape.size();
    for (auto [axis, extent] : llvm::enumerate(argument.shape)) {
      int fromEnd = rank - 1 - axis;
      int64_t usual = rank == 2      ? usualWidth
                      : fromEnd == 0 ? usualHead
                      : fromEnd == 1 && rounds.empty()
                          ? usualSequence // Ragged tokens come before heads.
                          : usualBatch;
      if (rank > 1 && extent.value.op == Op::Dimension)
        sample.dimensions[extent.value.index] =
            std::max(sample.dimensions[extent.value.index], usual);
    }
  }
  // A list of tokens is no longer than the rows of the products that it goes through.
  for (tile::DotOp dot : body.block().getOps<tile::DotOp>())
    for (Term extent : body.shapeOf(dot))
      if (Expr expr = exprOf(body.pool, extent);
          expr.op == Op::Dimension && !sample.dimensions[expr.index])
        sample.dimensions[expr.index] = usualWidth;
  std::ranges::replace(sample.dimensions, 0, usualLength);
  for (auto [sizes, usual] : {std::pair(&packed, usualPacked), {&rounds, usualRounds}})
    for (Size size : *sizes)
      sample = changed(sample, size, [&](int64_t) { return usual; });
  // Whatever their rank, the operands around a softmax are narrow beside its rows.
  for (tile::DotOp dot : body.block().getOps<tile::DotOp>())
    if (tile::DotOp scores = scoresOf(dot))
      for (Term extent : {body.shapeOf(dot).back(), body.shapeOf(scores.getLhs()).back()})
        if (Expr expr = exprOf(body.pool, extent); expr.op == Op::Dimension)
          sample.dimensions[expr.index] = usualHead;
  return sample;
}

std::vector<Sample> samplesNear(const Pool &pool, const Formula &formula, const Sample &sample) {
  constexpr int64_t largestExact = 16;
  std::vector<Sample> samples;
  for (Size size : sizesOf(pool, formula))
    for (int64_t sixteenths : {15, 14, 13})
      samples.push_back(changed(sample, size, [&](int64_t value) {
        return value <= largestExact ? value : value - value / 16 * (16 - sixteenths) / 8 * 8;
      }));
  return samples;
}

std::vector<Sample> samplesFarFrom(const Pool &pool, const Formula &formula, const Sample &sample) {
  std::set<Size> sizes = sizesOf(pool, formula);
  std::set<Size> rows = sizesOf(pool, formula, [&](Term axis) {
    return !formula.hasProducts() &&
           formula.passes(axis) + llvm::is_contained(formula.axes, axis) > 1;
  });
  Sample few = sample;
  for (Size size : sizes)
    few = changed(few, size, [](int64_t value) {
      return value > usualHead ? value / 256 : value == usualHead ? value : 1;
    });
  std::vector<Sample> samples;
  auto add = [&](const Sample &each) {
    Measure measure(pool, each);
    if (llvm::none_of(formula.terms(), [&](Term term) {
          return term->kind == Kind::Axis && measure.valueOf(term->extent()) < 1;
        }))
      samples.push_back(each);
  };
  for (Size size : sizes) {
    for (int64_t value = 1; value <= 1 << 20;
         value *= rows.contains(size) && value >= 64 && value <= 1 << 16 ? 2 : 8) {
      add(changed(sample, size, [&](int64_t) { return value; }));
      if (value >= usualWidth && sizes.size() > 1)
        add(changed(few, size, [&](int64_t) { return value; }));
    }
    if (formula.hasProducts())
      add(changed(sample, size,
                  [](int64_t value) { return value > usualHead ? value - 1 : value; }));
  }
  return samples;
}

} // namespace tilec::fusion
