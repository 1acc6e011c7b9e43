//===- Pool.cpp - Makes terms, and holds what they refer to ---------------===//
#include "fusion/terms/Pool.h"

#include "fusion/terms/Simplify.h"
#include "fusion/terms/Sizes.h"

#include "llvm/Support/SaveAndRestore.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

auto keyOf(const Node &node) {
  return std::tie(node.kind, node.type, node.operands, node.number, node.attribute, node.name,
                  node.op);
}

void summarise(Node &node) {
  for (Term operand : node.operands) {
    for (Term axis : operand->free)
      if (!node.varies(axis))
        node.free.push_back(axis);
    for (auto [axis, depth] : operand->nesting) {
      auto *known = llvm::find_if(node.nesting, [&](auto entry) { return entry.first == axis; });
      if (known == node.nesting.end())
        node.nesting.emplace_back(axis, depth);
      else
        known->second = std::max(known->second, depth);
    }
    for (Term axis : operand->scanned)
      if (!llvm::is_contained(node.scanned, axis))
        node.scanned.push_back(axis);
    node.products = std::max(node.products, operand->products);
    node.depth = std::max(node.depth, operand->depth + 1);
    node.reads |= operand->reads;
    node.mayOverflow |= operand->mayOverflow && node.kind != Kind::Axis;
  }
  if (node.kind == Kind::Axis)
    node.free.push_back(&node);
  if (node.kind == Kind::Scan && !llvm::is_contained(node.scanned, node.axis()))
    node.scanned.push_back(node.axis());
  if (node.binds()) {
    llvm::erase(node.free, node.axis());
    if (!node.passes(node.axis()))
      node.nesting.emplace_back(node.axis(), 0);
    for (auto &[axis, depth] : node.nesting)
      depth += axis == node.axis();
  }
  node.products += node.kind == Kind::Product;
  node.reads |= node.isAccess();
}

} // namespace

Term Pool::intern(Node node) {
  auto hash = llvm::hash_combine(node.kind, node.type, llvm::hash_combine_range(node.operands),
                                 node.number, node.attribute, node.name);
  Terms &bucket = byHash[static_cast<unsigned>(hash) >> 1];
  for (Term known : bucket)
    if (keyOf(*known) == keyOf(node))
      return known;
  Node &added = nodes.emplace_back(std::move(node));
  added.id = nodes.size();
  added.location = location;
  if (auto constant = dyn_cast_if_present<IntegerAttr>(added.attribute))
    added.integerValue =
        added.type.isInteger(1) ? constant.getValue().getBoolValue() : constant.getInt();
  summarise(added);
  bucket.push_back(&added);
  return &added;
}

Term Pool::make(Node node) {
  Term plain = intern(std::move(node));
  if (plain->kind != Kind::Map)
    return plain;
  if (Term known = simplified.lookup(plain))
    return known;
  Term simpler = simplify(*this, *plain);
  return simplified[plain] = simpler ? simpler : plain;
}

Term Pool::integer(int64_t value) {
  Term &known = integers[value];
  return known ? known : known = constant(builder.getI64IntegerAttr(value));
}

Term Pool::rebuild(Term term, ArrayRef<Term> operands) {
  if (ArrayRef(term->operands) == operands)
    return term;
  return make({term->kind, term->type, Terms(operands), term->kind == Kind::Map ? 0 : term->number,
               term->attribute, term->name, term->op});
}

Term Pool::constant(TypedAttr value) {
  return intern({Kind::Constant, value.getType(), {}, 0, value});
}

Term Pool::identity(arith::AtomicRMWKind kind, Type type) {
  OpBuilder scratch(builder.getContext());
  return constant(arith::getIdentityValueAttr(kind, type, scratch, location));
}

Term Pool::input(const manifest::Expr &value, Type type) {
  int number = llvm::find(inputs, value) - inputs.begin();
  if (number == std::ssize(inputs))
    inputs.push_back(value);
  Node node{Kind::Input, type, {}, number};
  node.mayOverflow = type.isInteger(64) && value.op != manifest::Op::Dimension;
  return intern(node);
}

Term Pool::axis(Term extent, ArrayRef<Term> taken) {
  if (extent->integer() == 1)
    return integer(0);
  for (int serial = 0;; ++serial) {
    Term axis = intern({Kind::Axis, extent->type, {extent}, serial});
    if (llvm::none_of(taken, [&](Term term) { return term->varies(axis); }))
      return axis;
  }
}

Term Pool::freshAxis(Term extent) {
  return intern({Kind::Axis, extent->type, {extent}, -static_cast<int>(nodes.size())});
}

Term Pool::isInside(ArrayRef<Term> indices, ArrayRef<Term> shape) {
  Term inside = boolean(true);
  for (auto [index, extent] : llvm::zip(indices, shape))
    if (index->kind != Kind::Axis || index->extent() != extent)
      inside = both(inside, both(less(integer(-1), index), less(index, extent)));
  return inside;
}

Term Pool::map(Operation *op, ArrayRef<Term> operands) {
  NamedAttrList attributes(op->getAttrDictionary());
  // The terms that are made here have neither of these, which means their defaults.
  if (auto flags = dyn_cast_if_present<arith::FastMathFlagsAttr>(attributes.get("fastmath"));
      flags && flags.getValue() == arith::FastMathFlags::none)
    attributes.erase("fastmath");
  attributes.erase("overflowFlags");
  return make({Kind::Map, getElementTypeOrSelf(op->getResult(0)), Terms(operands), 0,
               attributes.getDictionary(op->getContext()), op->getName().getIdentifier()});
}

Term Pool::compare(arith::CmpIPredicate predicate, Term a, Term b) {
  NamedAttribute named("predicate", builder.getAttr<arith::CmpIPredicateAttr>(predicate));
  return map<arith::CmpIOp>({a, b}, builder.getI1Type(), named);
}

Term Pool::unlessZero(Term factor, Term value) {
  NamedAttribute equal("predicate",
                       builder.getAttr<arith::CmpFPredicateAttr>(arith::CmpFPredicate::OEQ));
  Term isZero = map<arith::CmpFOp>({factor, zero(factor->type)}, builder.getI1Type(), equal);
  return select(isZero, zero(value->type), value);
}

Term Pool::widenedProduct(Term a, Term b, Type type, arith::FastMathFlags flags) {
  bool isFloat = isa<FloatType>(type);
  for (Term *side : {&a, &b})
    if ((*side)->type != type)
      *side = isFloat ? map<arith::ExtFOp>(*side, type) : map<arith::ExtSIOp>(*side, type);
  NamedAttribute fuses("fastmath", builder.getAttr<arith::FastMathFlagsAttr>(flags));
  return isFloat
             ? map<arith::MulFOp>({a, b}, type,
                                  ArrayRef(fuses).take_front(flags != arith::FastMathFlags::none))
             : multiply(a, b);
}

Term Pool::reduce(arith::AtomicRMWKind kind, Term axis, Term body) {
  if (axis->kind != Kind::Axis)
    return body;
  return intern({Kind::Reduce, body->type, {axis, body}, static_cast<int>(kind)});
}

Term Pool::read(int view, ArrayRef<Term> indices) {
  return intern({Kind::Read, views[view].element, Terms(indices), view});
}

Term Pool::write(int view, ArrayRef<Term> indices, Term value, ArrayRef<Term> axes) {
  Terms operands{intern({Kind::Domain, {}, Terms(axes)}), boolean(true), value, value};
  llvm::append_range(operands, indices);
  return intern({Kind::Write, value->type, operands, view});
}

int Pool::add(const View &view) {
  SmallVector<int> &others = viewsOf[view.tensor];
  for (int number : others)
    if (views[number] == view)
      return number;
  others.push_back(views.size());
  views.push_back(view);
  return others.back();
}

int Pool::addTemporary(Type element, ArrayRef<Term> shape) {
  View whole{static_cast<int>(signature.arguments.size() + temporaries.size()), element, {}, {}};
  manifest::Temporary &temporary = temporaries.emplace_back(elementTypeOf(element));
  for (Term extent : shape) {
    bool isUnit = extent->integer() == 1;
    whole.axes.push_back({extent, isUnit ? -1 : static_cast<int>(whole.start.size()), integer(1)});
    if (isUnit)
      continue;
    temporary.shape.push_back(exprOf(*this, extent));
    whole.start.push_back(integer(0));
  }
  return add(whole);
}

manifest::ElementType Pool::typeOfTensor(int tensor) const {
  int count = signature.arguments.size();
  return tensor < count ? signature.arguments[tensor].type : temporaries[tensor - count].type;
}

llvm::SmallDenseSet<int> Pool::tensorsIn(ArrayRef<Term> roots, Kind kind) const {
  llvm::SmallDenseSet<int> tensors;
  for (Term term : termsIn(roots))
    if (term->kind == kind)
      tensors.insert(views[term->number].tensor);
  return tensors;
}

Terms Pool::rewrite(ArrayRef<Term> roots, function_ref<Term(Term, Term)> after,
                    function_ref<Term(Term)> before) {
  llvm::SmallDenseMap<Term, Term, 128> replaced;
  auto enters = [&](Term term) { return !before || !(replaced[term] = before(term)); };
  for (Term term : termsIn(roots, enters)) {
    if (term->kind == Kind::Axis && enters(term))
      replaced[term] = term;
    if (replaced.lookup(term))
      continue;
    llvm::SaveAndRestore here(location, Location(term->location));
    Term rebuilt = rebuild(
        term, llvm::map_to_vector(term->operands, [&](Term each) { return replaced.at(each); }));
    replaced[term] = after ? after(term, rebuilt) : rebuilt;
  }
  return llvm::map_to_vector<4>(roots, [&](Term root) { return replaced.at(root); });
}

Terms Pool::substitute(ArrayRef<Term> roots, Term axis, Term replacement) {
  return rewrite(roots, {}, [&](Term term) {
    return term == axis ? replacement : term->varies(axis) ? nullptr : term;
  });
}

} // namespace tilec::fusion
