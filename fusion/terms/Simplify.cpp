//===- Simplify.cpp - Exact rewrites of elementwise terms -----------------===//
//
// Their purpose is to keep indices affine, and to drop the guards of slices:
//
//   (h * D + d) // D  =>  h          0 <= n + 1 < N, for n below N - 1  =>  true
//
//===----------------------------------------------------------------------===//
#include "fusion/terms/Simplify.h"

#include "fusion/terms/NormalForm.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// Asks the op's own folder.
Term fold(Pool &pool, const Node &node) {
  // The folder's conversions to 8-bit floats do not saturate.
  if (node.type.isFloat(8) && !node.is<arith::SelectOp>() &&
      !(node.is<arith::TruncFOp>() && std::abs(node[0]->real().value_or(HUGE_VAL)) <= 1))
    return nullptr;
  SmallVector<Attribute> constants;
  Block scratch;
  for (Term operand : node.operands) {
    constants.push_back(operand->kind == Kind::Constant ? operand->attribute : nullptr);
    scratch.addArgument(operand->type, pool.location);
  }
  if (llvm::all_of(constants, [](Attribute constant) { return !constant; }))
    return nullptr;
  OpBuilder builder(pool.builder.getContext());
  builder.setInsertionPointToEnd(&scratch);
  SmallVector<Value> operands(scratch.getArguments());
  for (auto [operand, constant] : llvm::zip(operands, constants))
    if (constant)
      operand = arith::ConstantOp::create(builder, pool.location, cast<TypedAttr>(constant));
  SmallVector<OpFoldResult> results;
  if (failed(buildMap(builder, pool.location, node, operands, node.type)->fold(results)) ||
      results.empty())
    return nullptr;
  if (auto constant = dyn_cast<Attribute>(results[0]))
    return isa<IntegerAttr, FloatAttr>(constant) ? pool.constant(cast<TypedAttr>(constant))
                                                 : nullptr;
  size_t index = llvm::find(operands, cast<Value>(results[0])) - operands.begin();
  return index < operands.size() ? node[index] : nullptr;
}

Term decide(Pool &pool, arith::CmpIPredicate predicate, Term a, Term b) {
  using enum arith::CmpIPredicate;
  Term zero = pool.integer(0);
  // A sum that holds a number of unknown size may wrap.
  auto isBounded = [&](Term side) {
    return llvm::all_of(expand(side).atoms(), [&](Term atom) {
      return !atom->reads && (atom == side || !atom->mayOverflow) && isAtMost(pool, zero, atom);
    });
  };
  if (!isBounded(a) || !isBounded(b) ||
      (predicate >= ult && !(isAtMost(pool, zero, a) && isAtMost(pool, zero, b))))
    return nullptr;
  auto isBelow = [&](Term x, Term y) { return isAtMost(pool, pool.add(x, pool.integer(1)), y); };
  if (predicate == eq || predicate == ne)
    return a == b                           ? pool.boolean(predicate == eq)
           : isBelow(a, b) || isBelow(b, a) ? pool.boolean(predicate == ne)
                                            : nullptr;
  if (llvm::is_contained({sle, sgt, ule, ugt}, predicate))
    std::swap(a, b);
  bool isStrict = llvm::is_contained({slt, sgt, ult, ugt}, predicate);
  return isBelow(a, b)          ? pool.boolean(isStrict)
         : isAtMost(pool, b, a) ? pool.boolean(!isStrict)
                                : nullptr;
}

/// `abs(i - j) < w` is two affine masks: `max(a, b) < c` is `a < c` and `b < c`, and so on.
Term compareEach(Pool &pool, const Node &test) {
  using enum arith::CmpIPredicate;
  if (!llvm::is_contained({slt, sle, sgt, sge}, test.predicate()))
    return nullptr;
  for (int side : {0, 1}) {
    Term extreme = test[side];
    if (!extreme->is<arith::MaxSIOp, arith::MinSIOp>() || extreme->reads ||
        extreme->free.size() < 2 || llvm::any_of(extreme->operands, [](Term each) {
          return each->is<arith::MaxSIOp, arith::MinSIOp>();
        }))
      continue;
    auto each = llvm::map_to_vector(extreme->operands, [&](Term part) {
      return pool.compare(test.predicate(), side ? test[0] : part, side ? part : test[1]);
    });
    bool isLess = (test.predicate() == slt || test.predicate() == sle) == (side == 0);
    return isLess == extreme->is<arith::MaxSIOp>() ? pool.map<arith::AndIOp>(each)
                                                   : pool.map<arith::OrIOp>(each);
  }
  return nullptr;
}

/// `(a * d + b) // d` is `a + b // d`, for a positive `d`.
Term simplifyQuotient(Pool &pool, Term dividend, Term divisor) {
  if (dividend->mayOverflow ||
      ((dividend->reads || dividend->free.empty()) && !isAtMost(pool, pool.integer(0), dividend)))
    return nullptr;
  for (Term each : {divisor, unguarded(divisor)}) {
    auto [quotient, rest] = expand(dividend).divide(expand(each));
    if (isInRange(pool, collect(pool, rest), each))
      return collect(pool, quotient);
  }
  if (dividend->reads || !(divisor->integer() > 1))
    return nullptr;
  if (dividend->is<arith::FloorDivSIOp>() && !dividend->free.empty() &&
      (*dividend)[1]->integer() > 1 &&
      std::max(divisor->integer(), (*dividend)[1]->integer()) <= INT32_MAX)
    return pool.floorDiv((*dividend)[0], pool.multiply((*dividend)[1], divisor));
  Expanded quotient = expand(dividend).divide(expand(divisor)).first;
  Term whole = collect(pool, quotient - Expanded(quotient.constantPart()));
  if (whole->free.empty())
    return nullptr;
  return pool.add(whole,
                  pool.floorDiv(pool.subtract(dividend, pool.multiply(whole, divisor)), divisor));
}

/// The guards of a division by `n`, where that is not negative: `n == 0 ? 1 : n` and the reverse.
Term simplifyGuard(Pool &pool, const Node &select) {
  Term test = select[0], one = pool.integer(1);
  if (!test->is<arith::CmpIOp>() || test->predicate() != arith::CmpIPredicate::eq ||
      (*test)[1] != pool.integer(0) || !isAtMost(pool, (*test)[1], (*test)[0]))
    return nullptr;
  Term n = (*test)[0];
  return select[1] == one && select[2] == n   ? pool.max(n, one)
         : select[1] == n && select[2] == one ? pool.min(n, one)
                                              : nullptr;
}

/// Whether it is short enough to be worth multiplying out.
bool isSmall(const Expanded &polynomial) {
  return polynomial.monomials().size() <= 32 &&
         llvm::all_of(polynomial.monomials(),
                      [](const auto &each) { return each.first.size() <= 6; });
}

Term simplifyIntegers(Pool &pool, const Node &node) {
  Term a = node[0], b = node[1];
  if (node.is<arith::AddIOp, arith::SubIOp, arith::MulIOp>()) {
    Expanded x = expand(a), y = expand(b);
    Expanded result = node.is<arith::AddIOp>() ? x + y : node.is<arith::SubIOp>() ? x - y : x * y;
    bool multipliesData = node.is<arith::MulIOp>() && a->reads && b->reads;
    return isSmall(result) && !multipliesData ? collect(pool, result) : nullptr;
  }
  if (node.is<arith::CmpIOp>()) {
    Term known = decide(pool, node.predicate(), a, b);
    return known ? known : compareEach(pool, node);
  }
  if (node.is<arith::MinSIOp, arith::MaxSIOp>()) {
    Term less = a == b ? pool.boolean(true) : decide(pool, arith::CmpIPredicate::sle, a, b);
    less = less ? less : decide(pool, arith::CmpIPredicate::slt, a, b);
    return !less ? nullptr : less->integer() == node.is<arith::MinSIOp>() ? a : b;
  }
  if (node.is<arith::FloorDivSIOp>())
    return simplifyQuotient(pool, a, b);
  if (node.is<arith::RemSIOp>() && isAtMost(pool, pool.integer(0), a) &&
      isAtMost(pool, pool.integer(1), b))
    return pool.subtract(a, pool.multiply(pool.floorDiv(a, b), b));
  return nullptr;
}

} // namespace

Term unguarded(Term divisor) {
  return divisor->is<arith::MaxSIOp>() && (*divisor)[1]->integer() == 1 ? (*divisor)[0] : divisor;
}

Operation *buildMap(OpBuilder &builder, Location location, const Node &node, ValueRange operands,
                    Type type) {
  return builder.create(location, node.name, operands, type,
                        cast<DictionaryAttr>(node.attribute).getValue());
}

Term simplify(Pool &pool, const Node &node) {
  if (node.operands.size() == 2 && node[0]->type.isInteger(64))
    if (Term simpler = simplifyIntegers(pool, node))
      return simpler;
  if (node.is<arith::SelectOp>())
    if (Term simpler = node[1] == node[2] ? node[1] : simplifyGuard(pool, node))
      return simpler;
  if (node.is<arith::TruncFOp>() && node[0]->is<arith::ExtFOp>() &&
      (*node[0])[0]->type == node.type)
    return (*node[0])[0];
  // A `bool` is stored as a byte.
  if (node.is<arith::CmpIOp>() && node.predicate() == arith::CmpIPredicate::ne &&
      node[0]->is<arith::ExtUIOp>() && (*node[0])[0]->type.isInteger(1) && node[1]->integer() == 0)
    return (*node[0])[0];
  if (node.is<arith::SelectOp>() && node[0]->integer())
    return node[node[0]->integer() == 1 ? 1 : 2];
  // Folders look for a constant on the right.
  if (node.is<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::MulFOp>() &&
      node[0]->kind == Kind::Constant && node[1]->kind != Kind::Constant) {
    Node swapped = node;
    std::swap(swapped.operands[0], swapped.operands[1]);
    return pool.make(swapped);
  }
  return fold(pool, node);
}

} // namespace tilec::fusion
