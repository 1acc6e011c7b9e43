//===- Lower.cpp - From a func to the smallest groups ---------------------===//
//
// Cuts the func at every value that some plan might store, and inlines the rest:
// the results of products, reductions, scans and scatters; sums of products; computed operands of
// products and subscripts; narrowed floats; and elementwise work that is shared and not trivial.
//
//===----------------------------------------------------------------------===//
#include "fusion/lower/Lower.h"

#include "fusion/lower/Scatters.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Inlining recurses this deep, and each level of subscripts multiplies the terms.
constexpr int mostDepth = 300, mostGathers = 2;
/// A shared value with more ops or inputs than this may be cheaper to store than to repeat.
constexpr int mostRepeatedOps = 6, mostRepeatedInputs = 4;
/// A sum of this many products may be a convolution, which `rollSums` can only find whole.
constexpr int fewestRolled = 3;

/// What an element of a value takes, as far back as values that are materialised.
struct Effort {
  int depth = 0, gathers = 0;
  int ops = 0; ///< On its longest path since a broadcast.
  bool reads = false, computes = false;
  SmallVector<Value, mostRepeatedInputs + 1> inputs; ///< At most one too many.
};

bool isView(Operation *op) {
  return isa_and_present<tile::SplatOp, tile::BroadcastOp, tile::PermuteOp, tile::ReshapeOp>(op);
}

/// The value whose elements `value` only moves or widens.
Value elementsOf(Value value) {
  while (isView(value.getDefiningOp()) ||
         isa_and_present<tile::GatherOp, arith::ExtFOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// The sum that is the only user of `value`, or of a multiple of it; or null.
Value sumUsing(Value value) {
  Operation *user = value.hasOneUse() ? *value.user_begin() : nullptr;
  if (isa_and_present<arith::MulFOp>(user))
    return sumUsing(user->getResult(0));
  return isa_and_present<arith::AddFOp>(user) ? user->getResult(0) : Value();
}

/// Whether it is a product, or a sum of them, that has no other use.
bool isProducts(Value value) {
  Operation *op = value.hasOneUse() ? value.getDefiningOp() : nullptr;
  return isa_and_present<tile::DotOp>(op) ||
         (isa_and_present<tile::PermuteOp, tile::ReshapeOp, arith::AddFOp>(op) &&
          llvm::all_of(op->getOperands(), isProducts));
}

class Cutter {
public:
  explicit Cutter(Body &body) : body(body) {}

  void run() {
    for (Operation &op : body.block())
      for (Value result : op.getResults())
        if (Value sum = sumUsing(result))
          productsIn[sum] += isa<tile::DotOp>(op) + productsIn.lookup(result);
    for (Operation &op : body.block()) {
      if (auto scatter = dyn_cast<tile::ScatterOp>(op); scatter && prefersAtomics(scatter))
        addAtomically(body, scatter);
      if (auto store = dyn_cast<tile::StoreOp>(op))
        stored.insert(elementsOf(store.getValue()));
      if (isa<arith::CmpFOp>(op))
        for (int side : {0, 1})
          pinIfCompared(op.getOperand(side), op.getOperand(1 - side));
      if (isa<tile::DotOp, tile::GatherOp, tile::ScatterOp>(op))
        for (Value operand : op.getOperands().take_front(isa<tile::DotOp>(op) ? 2 : 1))
          cutOperand(operand);
      for (Value result : op.getResults()) {
        known[result] = definitionOf(result);
        if (mayReorder(&op) ||
            llvm::any_of(op.getOperands(), [&](Value each) { return unsteady.contains(each); }))
          unsteady.insert(result);
        if (!result.use_empty() && isWorthACut(result))
          body.materialise(result);
      }
    }
  }

private:
  Effort effortOf(Value value) const {
    return body.isMaterialised(value) ? Effort{.reads = true, .inputs = {value}}
                                      : known.lookup(value);
  }

  Effort definitionOf(Value value) const {
    Operation *op = value.getDefiningOp();
    if (isa<tile::LoadOp>(op)) {
      Effort effort{.reads = true, .inputs = {value}};
      for (Value operand : op->getOperands())
        effort.depth = std::max(effort.depth, effortOf(operand).depth + 1);
      return effort;
    }
    Effort effort;
    for (Value operand : op->getOperands()) {
      Effort part = effortOf(operand);
      for (Value input : part.inputs)
        if (effort.inputs.size() <= mostRepeatedInputs && !llvm::is_contained(effort.inputs, input))
          effort.inputs.push_back(input);
      effort.depth = std::max(effort.depth, part.depth + 1);
      effort.gathers = std::max(effort.gathers, part.gathers);
      effort.ops = std::max(effort.ops, part.ops + !isView(op));
      effort.reads |= part.reads;
      effort.computes |= part.computes || !isView(op);
    }
    if (isa<tile::SplatOp, tile::BroadcastOp>(op)) {
      effort.ops = 0;
      effort.inputs.clear();
    } else if (auto gather = dyn_cast<tile::GatherOp>(op)) {
      Effort source = effortOf(gather.getSource());
      effort.gathers = std::max(effort.gathers, source.gathers + source.computes);
      effort.computes = source.computes;
      effort.ops = source.ops;
    }
    return effort;
  }

  bool prefersAtomics(tile::ScatterOp scatter) const {
    Inliner inliner(body);
    return body.pool.isUnordered && !body.roundOf(scatter) &&
           preimageOf(body, inliner, scatter, body.axesOf(scatter)).searches;
  }

  /// Whether `picked` may be some of the elements of `value`, to the last bit.
  bool isPickedFrom(Value picked, Value value) const {
    SetVector<Value> cone;
    cone.insert(picked);
    for (size_t next = 0; next < cone.size(); ++next) {
      Operation *op = cone[next].getDefiningOp();
      // A kernel may have sorted it.
      if (auto load = dyn_cast_if_present<tile::LoadOp>(op);
          load && stored.contains(value) &&
          body.pool.view(body.viewOf(load.getView())).tensor >=
              std::ssize(body.pool.signature.arguments))
        return true;
      if (!op || mayReorder(op) ||
          (op->hasTrait<OpTrait::Elementwise>() &&
           isa<FloatType>(getElementTypeOrSelf(cone[next])) &&
           !isa<arith::SelectOp, arith::BitcastOp, arith::ExtFOp, arith::NegFOp>(op)))
        continue;
      if (llvm::is_contained(op->getOperands(), value))
        return true;
      cone.insert_range(op->getOperands());
    }
    return false;
  }

  /// `value == max(value)` must hold somewhere, and `value >= topk(value, k)` in k places.
  void pinIfCompared(Value value, Value other) {
    Value elements = elementsOf(value);
    if (value == other || !unsteady.contains(elements) || !isPickedFrom(other, elements))
      return;
    body.materialise(elements);
    body.materialised.find(elements)->second.isPinned = true;
  }

  void cutOperand(Value value) {
    while (!body.isMaterialised(value) && isView(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    if (Effort effort = effortOf(value);
        effort.computes && (effort.reads || effort.gathers >= mostGathers))
      body.materialise(value);
  }

  bool isWorthACut(Value value) const {
    Operation *op = value.getDefiningOp();
    Value whole = value;
    while (isa<tile::DotOp>(op) && sumUsing(whole))
      whole = sumUsing(whole);
    if (productsIn.lookup(whole) >= fewestRolled)
      return value == whole && !sumUsing(value);
    if (isa<arith::AddFOp>(op) && llvm::all_of(op->getOperands(), isProducts))
      return true;
    Effort effort = effortOf(value);
    if (isa<tile::DotOp, tile::ReduceOp, tile::ScanOp, tile::ScatterOp, tile::AtomicOp>(op) ||
        effort.depth >= mostDepth)
      return true;
    // Once a product is inlined into a pick, each element of that is a sum of its own.
    if (auto pick = dyn_cast<tile::GatherOp>(op))
      return unsteady.contains(pick.getSource()) && isa<TensorType>(value.getType()) &&
             effortOf(pick.getIndices().back()).reads;
    if (!effort.reads || !op->hasTrait<OpTrait::Elementwise>() || !isa<TensorType>(value.getType()))
      return false;
    if (value.hasOneUse())
      return isa<arith::TruncFOp>(op) && !isa<tile::StoreOp, tile::AtomicOp>(*value.user_begin());
    return isa<arith::TruncFOp>(op) || effort.inputs.size() > mostRepeatedInputs ||
           (effort.ops > mostRepeatedOps && isa<FloatType>(getElementTypeOrSelf(value)));
  }

  Body &body;
  DenseMap<Value, Effort> known;
  DenseSet<Value> stored;
  DenseSet<Value> unsteady;        ///< What is made from a sum or a product.
  DenseMap<Value, int> productsIn; ///< How many products each sum adds up.
};

/// Drops what runs along an axis that is known to be empty.
Formula withoutEmpties(Pool &pool, const Formula &formula) {
  auto isEmpty = [](Term axis) { return axis->extent()->integer() == 0; };
  Terms effects = pool.rewrite(formula.effects, [&](Term, Term term) {
    if (!term->binds() || !isEmpty(term->axis()))
      return term;
    return term->kind == Kind::Reduce
               ? pool.identity(arith::AtomicRMWKind(term->number), term->type)
               : pool.zero(term->type);
  });
  llvm::erase_if(effects, [&](Term effect) {
    return effect->kind == Kind::Write && llvm::any_of(effect->domain(), isEmpty);
  });
  return effects == formula.effects ? formula : Formula(effects);
}

} // namespace

std::vector<Group> lower(Body &body) {
  Cutter(body).run();
  materialiseHazards(body);
  Inliner inliner(body);
  std::vector<Group> groups;
  for (Operation &root : body.block()) {
    if (!body.isRoot(&root))
      continue;
    Group group{{}, {}, body.coneOf(&root)};
    if (auto launch = dyn_cast<tile::LaunchOp>(root))
      group.launch = tile::launchOf(launch);
    else
      group.formula = withoutEmpties(body.pool, inliner.formulaOf(&root));
    if (!group.launch && group.formula.effects.empty())
      continue;
    if (!isa<tile::AssertOp>(root) || (*group.formula.effects[0])[0]->integer() != 1)
      groups.push_back(std::move(group));
  }
  dropCopies(body, groups);
  return groups;
}

} // namespace tilec::fusion
