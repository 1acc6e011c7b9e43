//===- Logits.cpp - Saves as much of a large softmax as memory allows -----===//
#include "gradient/Logits.h"

#include "dialects/tile/Entries.h"
#include "gradient/Identities.h"
#include "gradient/SavedValues.h"
#include "gradient/Var.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilec::gradient {
namespace {

using manifest::Expr;
using Kind = arith::AtomicRMWKind;

constexpr int64_t blockWidth = 256, leastWidth = 4096, mostSavedBytes = int64_t(400) << 20;
constexpr StringLiteral headMark = "tile.head";

int64_t widthOf(Value value) {
  ArrayRef<int64_t> shape = tile::shapeOf(value.getType());
  return shape.empty() ? 1 : shape.back();
}

bool isDetached(Operation *op) {
  auto redirect = dyn_cast_if_present<tile::RedirectOp>(op);
  return redirect && redirect.getArguments().empty() && op->getNumResults() == 1;
}

/// The `m` of `exp(x - m)`, if that is the same for a whole row.
Value shiftOf(math::ExpOp exp) {
  auto shifted = exp.getOperand().getDefiningOp<arith::SubFOp>();
  auto shift = shifted ? shifted.getRhs().getDefiningOp<tile::BroadcastOp>() : nullptr;
  return shift && widthOf(shift.getSource()) == 1 ? shift.getSource() : Value();
}

Value unshifted(math::ExpOp exp) { return exp.getOperand().getDefiningOp()->getOperand(0); }

/// Whether it works on each column apart, and its gradient needs no operand.
bool isLinear(Operation *op) {
  if (isa<tile::ReshapeOp>(op))
    return widthOf(op->getResult(0)) == widthOf(op->getOperand(0));
  if (isa<arith::MulFOp, arith::DivFOp>(op))
    return constantOf(op->getOperand(1)) ||
           (isa<arith::MulFOp>(op) && constantOf(op->getOperand(0)));
  if (auto redirect = dyn_cast<tile::RedirectOp>(op))
    return isDetached(op) || (op->getNumResults() == 1 && !redirect.getRule() &&
                              llvm::equal(redirect.getArguments(), redirect.getValues()));
  return isa<arith::AddFOp, arith::SubFOp, arith::NegFOp, arith::ExtFOp, arith::TruncFOp,
             arith::SelectOp>(op);
}

/// Whether it can be put together from its results on the head and on the tail. A maximum that has
/// a gradient cannot, for its ties share that equally.
bool isEnd(Operation *op) {
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    return reduce.getAxis() + 1 == reduce.getSource().getType().getRank() &&
           (reduce.getKind() == Kind::addf ||
            (reduce.getKind() == Kind::maximumf && isDetached(reduce.getSource().getDefiningOp())));
  auto pick = dyn_cast<tile::GatherOp>(op);
  if (!pick)
    return false;
  Shape rows(tile::shapeOf(pick.getSource().getType()).drop_back()),
      shape(tile::shapeOf(pick.getType()));
  llvm::erase(rows, 1);
  llvm::erase(shape, 1);
  return rows == shape;
}

/// The reductions and picks that `logits` end in; none unless all their uses do, and one is a
/// softmax's.
SmallVector<Operation *> endsOf(tile::DotOp logits) {
  SetVector<Operation *> reached(logits->user_begin(), logits->user_end());
  SmallVector<Operation *> ends;
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next];
    auto exp = dyn_cast<math::ExpOp>(op);
    bool isSummed =
        exp && shiftOf(exp) && llvm::all_of(op->getUsers(), llvm::IsaPred<tile::ReduceOp>);
    if (op->getBlock() != logits->getBlock() || !(isSummed || isLinear(op) || isEnd(op)))
      return {};
    if (isEnd(op))
      ends.push_back(op);
    else
      reached.insert_range(op->getUsers());
  }
  if (llvm::none_of(reached, llvm::IsaPred<math::ExpOp>))
    return {};
  llvm::sort(ends, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ends;
}

/// Some columns of every value.
class Columns {
public:
  Columns(tile::FuncOp func, const Expr &start, const Expr &count)
      : start(tile::inputFor(func, start)), count(tile::extentFor(func, count)) {}

  /// It takes them as early as it can, so that their gradient is no wider than they are.
  Var of(Var whole) {
    if (Value known = taken.lookup(whole.ir))
      return whole.with(known);
    Shape shape(whole.shape());
    int64_t width = std::exchange(shape.back(), count);
    Operation *op = whole.ir.getDefiningOp();
    Var part;
    if (isa<tile::DotOp, tile::BroadcastOp, tile::SplatOp>(op) || isLinear(op)) {
      SmallVector<Value> operands = op->getOperands();
      for (Value &each : llvm::drop_begin(operands, isa<tile::DotOp>(op)))
        each = widthOf(each) == width ? of(whole.with(each)).ir : each;
      part = whole.with(whole.builder->clone(*op)->getResult(0));
      part.ir.getDefiningOp()->setOperands(operands);
      part.ir.setType(tile::typeOf(shape, whole.element()));
    } else {
      Var first = whole.with(start).broadcast(shape);
      Vars places = first.coordinates();
      places.back() = whole.make<arith::AddIOp>(first.ir, places.back().ir);
      part = whole.gather(places, shape);
    }
    taken[whole.ir] = part.ir;
    return part;
  }

  /// Zero where `pick` names another column.
  Var pick(Var source, tile::GatherOp pick) {
    Vars places = varsOf(*source.builder, pick.getIndices());
    Var first = source.with(start).broadcast(places.back().shape());
    places.back() = source.make<arith::SubIOp>(places.back().ir, first.ir);
    return of(source).gather(places, tile::shapeOf(pick.getType()));
  }

private:
  Value start;
  int64_t count;
  DenseMap<Value, Value> taken;
};

/// How many blocks the head has: up to seven eighths of the columns, or none if there is no room
/// for a third of them, or if the product is narrow or shallow.
Expr blocksOf(tile::FuncOp func, tile::DotOp logits, int64_t bytes) {
  using enum manifest::Op;
  auto apply = [](manifest::Op op, const Expr &a, int64_t b) {
    return Expr::apply(op, {a, Expr::constant(b)});
  };
  Expr width = tile::valueOfExtent(func, widthOf(logits));
  Expr depth = tile::valueOfExtent(func, widthOf(logits.getLhs()));
  Expr room = Expr::constant(bytes / (2 * blockWidth));
  for (int64_t rows : tile::shapeOf(logits.getType()).drop_back())
    room = Expr::apply(FloorDiv, {room, tile::valueOfExtent(func, rows)});
  Expr isDear = Expr::apply(
      And, {apply(Greater, depth, deepestCheap), apply(GreaterEqual, width, leastWidth)});
  Expr fits = Expr::apply(GreaterEqual, {apply(Multiply, room, 3 * blockWidth), width});
  Expr most = apply(FloorDiv, apply(Multiply, width, 7), 8 * blockWidth);
  return Expr::apply(Select, {Expr::apply(And, {isDear, fits}), Expr::apply(Min, {most, room}),
                              Expr::constant(0)});
}

Var reduced(Var source, Kind kind) {
  return source.make<tile::ReduceOp>(tile::typeOf(source.shape().drop_back(), source.element()),
                                     kind, source.ir, source.shape().size() - 1);
}

/// With `last` for its last extents, in place of `dropped` of them.
Var regrouped(Var source, int dropped, ArrayRef<int64_t> last) {
  Shape shape(source.shape().drop_back(dropped));
  shape.append(last.begin(), last.end());
  return source.reshape(shape);
}

/// The sum of `exp(logits - shift)` along the last axis, whose terms do not wait for `shift`.
Var sumOfExponentials(Var logits, Var shift, bool isSaved) {
  auto detached = tile::RedirectOp::create(*logits.builder, logits.ir, ValueRange());
  Var top = reduced(logits.with(detached.getResult(0)), Kind::maximumf);
  Var isInfinite = compare(arith::CmpFPredicate::OEQ, top.map<math::AbsFOp>(), HUGE_VAL);
  Var own = regrouped(where(isInfinite, top.constant(0), top), 0, 1).broadcast(logits.shape());
  Var terms = (logits - own).map<math::ExpOp>();
  if (isSaved)
    terms.ir.getDefiningOp()->setAttr(headMark, logits.builder->getUnitAttr());
  return reduced(terms, Kind::addf) * (top - shift.broadcast(top.shape())).map<math::ExpOp>();
}

void split(tile::FuncOp func, tile::DotOp logits, ArrayRef<Operation *> ends, int64_t bytes) {
  using enum manifest::Op;
  Expr blocks = blocksOf(func, logits, bytes);
  Expr edge = Expr::apply(Multiply, {blocks, Expr::constant(blockWidth)});
  Columns head(func, Expr::constant(0), edge);
  Columns tail(func, edge,
               Expr::apply(Subtract, {tile::valueOfExtent(func, widthOf(logits)), edge}));
  auto inBlocks = [&](Var whole) {
    return regrouped(head.of(whole), 1, {tile::extentFor(func, blocks), blockWidth});
  };
  for (Operation *end : ends) {
    ImplicitLocOpBuilder builder(end->getLoc(), end);
    Var source(builder, end->getOperand(0)), joined;
    if (auto pick = dyn_cast<tile::GatherOp>(end)) {
      // Its value comes from the whole product, of which nothing else is then computed.
      Var parts = (head.pick(source, pick) + tail.pick(source, pick)).to(source.element());
      Value whole = builder.clone(*end)->getResult(0);
      joined = source.with(tile::RedirectOp::create(builder, whole, parts.ir).getResult(0));
    } else {
      Kind kind = cast<tile::ReduceOp>(end).getKind();
      Var blocked, rest;
      if (auto exp = source.ir.getDefiningOp<math::ExpOp>()) {
        Var shift = source.with(shiftOf(exp)), whole = source.with(unshifted(exp));
        blocked = sumOfExponentials(inBlocks(whole), shift, true);
        rest = sumOfExponentials(tail.of(whole), regrouped(shift, 1, {}), false);
      } else {
        blocked = reduced(inBlocks(source), kind);
        rest = reduced(tail.of(source), kind);
      }
      joined = source.with(
          arith::getReductionOp(kind, builder, end->getLoc(), reduced(blocked, kind).ir, rest.ir));
    }
    end->getResult(0).replaceAllUsesWith(joined.ir);
  }
}

bool mayPay(tile::DotOp dot) {
  int64_t depth = widthOf(dot.getLhs()), width = widthOf(dot);
  return productTypeOf(dot).isBF16() && isWeights(dot.getRhs()) &&
         (tile::isNamed(depth) || depth > deepestCheap) &&
         (tile::isNamed(width) || width >= leastWidth);
}

} // namespace

void splitLogits(tile::FuncOp func) {
  if (!llvm::hasSingleElement(func.getOps<tile::GradOp>()))
    return;
  auto products = llvm::filter_to_vector(func.getOps<tile::DotOp>(), mayPay);
  DenseSet<Value> softmaxes;
  for (tile::DotOp dot : products)
    for (Operation *end : endsOf(dot))
      if (auto exp = end->getOperand(0).getDefiningOp<math::ExpOp>())
        softmaxes.insert(unshifted(exp));
  for (tile::DotOp dot : products)
    if (SmallVector<Operation *> ends = endsOf(dot); !ends.empty() && !softmaxes.empty())
      split(func, dot, ends, mostSavedBytes / int64_t(softmaxes.size()));
}

bool isHead(Operation *op) { return op && op->hasAttr(headMark); }

} // namespace tilec::gradient
