//===- Inliner.cpp - From ops on whole tensors to terms -------------------===//
//
// Each op is asked for one element, and asks its operands for the elements that
// it needs. That alone fuses elementwise chains, broadcasts, gathers, prologues
// and epilogues into their consumer, and turns views into index arithmetic:
//
//   (x.T + b)[1:, :]  at [i, j]  =>  x[j, i + 1] + b[j]
//
// Stops at: values that are materialised, which it reads from memory.
//
//===----------------------------------------------------------------------===//
#include "fusion/lower/Inliner.h"

#include "fusion/lower/Scatters.h"
#include "fusion/terms/NormalForm.h"
#include "fusion/terms/Ragged.h"
#include "fusion/terms/Rebind.h"
#include "fusion/terms/Sizes.h"
#include "support/Expected.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::fusion {

namespace {

/// Runs of axes that hold the same elements before and after a reshape. Extents of 1 are in none.
struct Regrouping {
  SmallVector<int> before, after;
};

SmallVector<Regrouping> regroupingsOf(ArrayRef<Term> from, ArrayRef<Term> to) {
  auto longAxes = [](ArrayRef<Term> shape) {
    return llvm::filter_to_vector(llvm::seq<int>(shape.size()),
                                  [&](int axis) { return shape[axis]->integer() != 1; });
  };
  SmallVector<int> allBefore = longAxes(from), allAfter = longAxes(to);
  ArrayRef<int> before = allBefore, after = allAfter;
  // The fewest leading axes on each side that provably hold equally many elements, or else all.
  auto nextRun = [&] {
    Expanded left(1);
    for (size_t i = 0; i < before.size(); ++i) {
      left = left * expand(from[before[i]]);
      Expanded right(1);
      for (size_t j = 0; j < after.size(); ++j)
        if (right = right * expand(to[after[j]]); (left - right).isZero())
          return std::pair(i + 1, j + 1);
    }
    return std::pair(before.size(), after.size());
  };
  SmallVector<Regrouping> runs;
  while (!before.empty() || !after.empty()) {
    auto [i, j] = nextRun();
    runs.push_back({SmallVector<int>(before.take_front(i)), SmallVector<int>(after.take_front(j))});
    before = before.drop_front(i);
    after = after.drop_front(j);
  }
  return runs;
}

} // namespace

Terms Inliner::lengthsOf(Value value) {
  return llvm::map_to_vector<4>(tile::shapeOf(value.getType()), [&](int64_t extent) {
    return body.lengthOf(extent) ? element(body.lengthOf(extent), {}) : body.extent(extent);
  });
}

Term Inliner::isWithin(Value value, ArrayRef<Term> indices) {
  Term within = pool.boolean(true);
  for (auto [index, extent] : llvm::zip(indices, tile::shapeOf(value.getType())))
    if (Value length = body.lengthOf(extent))
      within = pool.both(within, pool.less(index, element(length, {})));
  return within;
}

Term Inliner::masked(Term term, Term axis, int64_t extent, arith::AtomicRMWKind kind) {
  Value length = body.lengthOf(extent);
  if (!length)
    return term;
  // Narrow floats share their registers, so they are masked before they are packed.
  if (term->is<arith::TruncFOp>() && kind == arith::AtomicRMWKind::addf)
    return pool.rebuild(term, masked((*term)[0], axis, extent, kind));
  return pool.select(pool.less(axis, element(length, {})), term, pool.identity(kind, term->type));
}

Terms Inliner::inRound(Operation *op, ArrayRef<Term> indices) const {
  Terms all(body.roundOf(op) != nullptr, body.roundOf(op));
  llvm::append_range(all, indices);
  return all;
}

Terms Inliner::placeOf(Value value, ArrayRef<Term> indices) {
  auto packing = body.packingOf(value);
  if (!packing)
    return inRound(value.getDefiningOp(), indices);
  Terms place(indices);
  Term &index = place[packing->axis];
  index = pool.add(pool.multiply(element(packing->start, {}), packing->spread), index);
  return place;
}

Terms Inliner::beforeReshape(tile::ReshapeOp reshape, ArrayRef<Term> indices) {
  Terms from = lengthsOf(reshape.getSource()), to = lengthsOf(reshape);
  Terms place(from.size(), pool.integer(0));
  for (const Regrouping &run : regroupingsOf(from, to)) {
    Term flat = pool.integer(0);
    for (int axis : run.after)
      flat = pool.add(pool.multiply(flat, to[axis]), indices[axis]);
    for (int axis : llvm::reverse(run.before)) {
      Term outer = axis == run.before[0] ? pool.integer(0) : pool.floorDiv(flat, from[axis]);
      place[axis] = pool.subtract(flat, pool.multiply(outer, from[axis]));
      flat = outer;
    }
  }
  return place;
}

/// A read is already zero outside its view.
Term Inliner::defineGather(tile::GatherOp gather, ArrayRef<Term> indices) {
  Terms place = elements(gather.getIndices(), indices), shape = body.shapeOf(gather.getSource());
  Term found = element(gather.getSource(), place), inside = pool.boolean(true);
  for (auto bound : llvm::zip(place, shape))
    if (found->kind != Kind::Read ||
        !llvm::is_contained(llvm::zip(found->indices(), pool.view(found->number).shape()), bound))
      inside = pool.both(inside, pool.isInside(std::get<0>(bound), std::get<1>(bound)));
  // What lies past the length of the very axis that is read along is never used.
  for (auto [index, extent] : llvm::zip(place, tile::shapeOf(gather.getSource().getType())))
    if (body.lengthOf(extent) && !(isRagged(index) && index->extent() == body.extent(extent)))
      inside = pool.both(inside, pool.less(index, element(body.lengthOf(extent), {})));
  return pool.select(inside, found, pool.zero(found->type));
}

Term Inliner::defineScatter(tile::ScatterOp scatter, ArrayRef<Term> indices) {
  Preimage reached = preimageOf(body, *this, scatter, indices);
  Term sum = element(scatter.getValues(), reached.place);
  // As in a gather, what lies past the length of the very axis that is written is never used.
  for (auto [index, extent] :
       llvm::zip(reached.place, tile::shapeOf(scatter.getValues().getType())))
    if (body.lengthOf(extent) && !(isRagged(index) && index->extent() == body.extent(extent) &&
                                   llvm::is_contained(indices, index)))
      reached.mask = pool.both(reached.mask, pool.less(index, element(body.lengthOf(extent), {})));
  sum = pool.select(reached.mask, sum, pool.zero(sum->type));
  for (Term axis : llvm::reverse(reached.summed))
    sum = pool.reduce(arith::AtomicRMWKind::addf, axis, sum);
  return sum;
}

Term Inliner::defineDot(tile::DotOp dot, ArrayRef<Term> indices) {
  Term axis = pool.axis(body.shapeOf(dot.getLhs()).back(), indices);
  Terms left(indices), right(indices);
  left.back() = right.end()[-2] = axis;
  Term a = element(dot.getLhs(), left), b = element(dot.getRhs(), right);
  for (Term *factor : {&a, &b})
    *factor =
        masked(*factor, axis, tile::shapeOf(dot.getLhs().getType()).back(),
               isa<FloatType>(a->type) ? arith::AtomicRMWKind::addf : arith::AtomicRMWKind::addi);
  Term addend = element(dot.getAcc(), indices);
  Term product =
      axis->kind == Kind::Axis
          ? pool.intern({Kind::Product, addend->type, {axis, a, b}, 0, dot.getFormatAttr()})
          : pool.widenedProduct(a, b, addend->type);
  if (addend == pool.zero(addend->type))
    return product;
  return isa<FloatType>(addend->type) ? pool.map<arith::AddFOp>({product, addend})
                                      : pool.add(product, addend);
}

Term Inliner::defineScan(OpResult result, ArrayRef<Term> indices) {
  auto scan = cast<tile::ScanOp>(result.getOwner());
  Terms operands = elements(scan.getSources(), indices);
  // A scan is a root, so in each round this runs along one axis, in the direction of the scan.
  Terms axes = llvm::filter_to_vector<4>(indices[scan.getAxis()]->free, std::not_fn(isRound));
  if (axes.empty())
    return operands[result.getResultNumber()];
  operands.insert(operands.begin(), axes[0]);
  return pool.intern({Kind::Scan,
                      getElementTypeOrSelf(result),
                      operands,
                      static_cast<int>(result.getResultNumber()),
                      {},
                      {},
                      scan});
}

Term Inliner::define(Value value, ArrayRef<Term> indices) {
  Type type = getElementTypeOrSelf(value);
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    const manifest::Expr &expr = body.inputOf(argument);
    return type.isInteger(64) ? termOf(pool, expr) : pool.input(expr, type);
  }
  llvm::SaveAndRestore here(pool.location, value.getLoc());
  return llvm::TypeSwitch<Operation *, Term>(value.getDefiningOp())
      .Case([&](arith::ConstantOp op) { return pool.constant(op.getValue()); })
      .Case([&](tile::SplatOp op) { return element(op.getSource(), {}); })
      .Case([&](tile::ProgramIdOp op) { return body.roundOf(op); })
      .Case([&](tile::IotaOp op) {
        Term index = indices[op.getAxis()];
        return type == index->type ? index : pool.map<arith::TruncIOp>(index, type);
      })
      .Case([&](tile::BroadcastOp op) {
        Terms place(indices);
        for (auto [index, extent] : llvm::zip(place, tile::shapeOf(op.getSource().getType())))
          index = extent == 1 ? pool.integer(0) : index;
        return element(op.getSource(), place);
      })
      .Case([&](tile::PermuteOp op) {
        Terms place(indices.size());
        for (auto [index, axis] : llvm::zip(indices, op.getOrder()))
          place[axis] = index;
        return element(op.getSource(), place);
      })
      .Case([&](tile::ReshapeOp op) { return element(op.getSource(), beforeReshape(op, indices)); })
      .Case([&](tile::GatherOp op) { return defineGather(op, indices); })
      .Case([&](tile::ScatterOp op) { return defineScatter(op, indices); })
      .Case([&](tile::LoadOp op) {
        int view = body.viewOf(op.getView());
        Terms place = indicesOf(op, indices);
        Term wanted = op.getMask() ? element(op.getMask(), indices) : pool.boolean(true);
        if (!op.getOther())
          return pool.select(wanted, pool.read(view, place), pool.zero(type));
        return pool.select(pool.both(wanted, pool.isInside(place, pool.view(view).shape())),
                           pool.read(view, place), element(op.getOther(), indices));
      })
      .Case([&](tile::AtomicOp op) { return effectOf(op, indices, op.getExpected(), op); })
      .Case([&](tile::ReduceOp op) {
        Term axis = pool.axis(body.shapeOf(op.getSource())[op.getAxis()], indices);
        Terms place(indices);
        place.insert(place.begin() + op.getAxis(), axis);
        return pool.reduce(op.getKind(), axis,
                           masked(element(op.getSource(), place), axis,
                                  tile::shapeOf(op.getSource().getType())[op.getAxis()],
                                  op.getKind()));
      })
      .Case([&](tile::DotOp op) { return defineDot(op, indices); })
      .Case([&](tile::ScanOp) { return defineScan(cast<OpResult>(value), indices); })
      .Default([&](Operation *op) {
        if (!op->hasTrait<OpTrait::Elementwise>())
          throw Error{ErrorCode::Internal,
                      "`" + op->getName().getStringRef().str() + "` has no term"};
        return pool.map(op, elements(op->getOperands(), indices));
      });
}

Term Inliner::element(Value value, ArrayRef<Term> indices) {
  if (!isa<TensorType>(value.getType()))
    indices = {};
  Term &term = known[{value.getAsOpaquePointer(), Terms(indices)}];
  if (term)
    return term;
  if (!body.isMaterialised(value))
    return term = define(value, indices);
  llvm::SaveAndRestore here(pool.location, value.getLoc());
  Term read = pool.read(body.materialised.find(value)->second.view, placeOf(value, indices));
  return term = getElementTypeOrSelf(value).isInteger(1)
                    ? pool.compare(arith::CmpIPredicate::ne, read, pool.zero(read->type))
                    : read;
}

Terms Inliner::elements(ValueRange values, ArrayRef<Term> indices) {
  return llvm::map_to_vector<4>(values, [&](Value value) { return element(value, indices); });
}

template <typename Op>
Term Inliner::effectOf(Op access, ArrayRef<Term> axes, Value expected, Operation *atomic) {
  Term value = element(access.getValue(), axes);
  Terms operands{pool.intern({Kind::Domain, {}, inRound(access, axes)}),
                 pool.both(isWithin(access.getValue(), axes),
                           access.getMask() ? element(access.getMask(), axes) : pool.boolean(true)),
                 value, expected ? element(expected, axes) : value};
  operands.append(indicesOf(access, axes));
  return pool.intern(
      {Kind::Write, value->type, operands, body.viewOf(access.getView()), {}, {}, atomic});
}

Formula Inliner::checkOf(tile::AssertOp check) {
  Terms axes = body.axesOf(check.getCondition());
  Term holds = element(check.getCondition(), axes);
  // Along an axis that it does not vary along, all that matters is whether that is empty.
  for (auto [axis, length] : llvm::zip(axes, lengthsOf(check.getCondition())))
    if (axis->kind == Kind::Axis && !holds->varies(axis))
      holds = pool.map<arith::OrIOp>({holds, pool.less(length, pool.integer(1))});
  // As a loop, a ragged axis ends with its length.
  for (auto [axis, extent] : llvm::zip(axes, tile::shapeOf(check.getCondition().getType())))
    if (body.lengthOf(extent) && holds->varies(axis))
      holds = pool.reduce(arith::AtomicRMWKind::andi, axis,
                          masked(holds, axis, extent, arith::AtomicRMWKind::andi));
  if (Term round = body.roundOf(check); round && !holds->varies(round))
    holds = pool.map<arith::OrIOp>({holds, pool.less(round->extent(), pool.integer(1))});
  return Formula({pool.intern({Kind::Debug, {}, {holds}, 0, {}, {}, check})});
}

Formula Inliner::formulaOf(Operation *root) {
  llvm::SaveAndRestore here(pool.location, root->getLoc());
  if (isa<tile::PrintOp>(root))
    return Formula(
        {pool.intern({Kind::Debug, {}, elements(root->getOperands(), {}), 0, {}, {}, root})});
  if (auto check = dyn_cast<tile::AssertOp>(root))
    return checkOf(check);

  auto store = dyn_cast<tile::StoreOp>(root);
  Value first = store ? store.getValue() : root->getResult(0);
  Terms axes = body.axesOf(first), indices = axes, effects;
  if (auto scan = dyn_cast<tile::ScanOp>(root); body.backwards.contains(root)) {
    Term &index = indices[scan.getAxis()], extent = lengthsOf(first)[scan.getAxis()];
    index = pool.subtract(pool.subtract(extent, pool.integer(1)), index);
  }
  if (store)
    effects.push_back(effectOf(store, axes, {}, nullptr));
  for (Value result : root->getResults()) {
    if (!body.isMaterialised(result))
      continue;
    Term value = define(result, indices);
    if (value->type.isInteger(1))
      value = pool.map<arith::ExtUIOp>(value, pool.builder.getI8Type());
    Term write = pool.write(body.materialised.find(result)->second.view, placeOf(result, indices),
                            value, inRound(root, axes));
    Terms operands = write->operands;
    operands[1] = body.packingOf(result) ? isWithin(result, axes) : operands[1];
    effects.push_back(pool.rebuild(write, operands));
  }
  if (effects.empty()) // An atomic whose old values nothing reads.
    effects.push_back(define(first, axes));
  for (Term &effect : effects)
    effect = rebind(pool, effect, {}, {});
  return Formula(effects);
}

} // namespace tilec::fusion
