//===- Bounds.cpp - A func's subscripts stay inside their axes ------------===//
#include "frontend/check/Bounds.h"

namespace tilec::frontend {
namespace {

using Formula = manifest::Expr;

bool isConstant(const Formula &condition, bool value) {
  return condition == Formula::constant(value);
}

/// Joins conditions with `And` or `Or`, leaving out one that is known.
Formula join(Op op, const Formula &a, const Formula &b) {
  bool decides = op == Op::Or;
  return isConstant(a, decides) || isConstant(b, !decides)   ? a
         : isConstant(b, decides) || isConstant(a, !decides) ? b
                                                             : Formula::apply(op, {a, b});
}

Formula isLess(const Symbol &a, const Symbol &b) {
  if (std::optional<int64_t> excess = a.distanceFrom(b))
    return Formula::constant(*excess < 0);
  return Formula::apply(Op::Less, {a.expr(), b.expr()});
}

std::string outside(Emitter &emitter, const Subscript &subscript) {
  return (subscript.isSlice ? "the slice " : "the index ") + quote(subscript.text) +
         " leaves axis " + std::to_string(subscript.axis) + " of " + quote(subscript.tensor) +
         ", whose extent is " + quote(spellExtents(subscript.extent, emitter.entry));
}

constexpr const char *lenientForms =
    "`load`, which gives `other` outside, or `store`, which drops what lies there";

} // namespace

bool requireInside(Emitter &emitter, const Subscript &subscript, std::vector<IndexCheck> &checks) {
  if (emitter.inPrelude())
    return true;
  Symbol one = Symbol::of(1), size = sizeOf(emitter, subscript.extent), first = subscript.first;
  Symbol last = first + (subscript.count.unclamped() - one) * Symbol::of(subscript.step);
  bool descends = subscript.step < 0;
  if (descends)
    std::swap(first, last);
  Symbol end = last + one;
  if (subscript.isTile || !first.knownAtLaunch() || !end.knownAtLaunch() || !size.knownAtLaunch()) {
    if (emitter.isStrict())
      checks.push_back(
          {subscript.axis, asTile(emitter, valueOf(emitter, size)).ir,
           subscript.isTile || (emitter.inParallel() && !subscript.isSlice && size.knownAtLaunch()),
           outside(emitter, subscript) + "; if it may, use " + lenientForms, emitter.place,
           emitter.caller});
    return false;
  }
  Formula starts = first.clamped().distanceFrom(first) == 0 ? Formula::constant(true)
                                                            : isLess(Symbol::of(-1), first);
  Formula ends = isLess(end, size.unclamped() + one);
  Formula fine = join(Op::Or, isLess(subscript.count, one), join(Op::And, starts, ends));
  if (!emitter.isStrict())
    return isConstant(fine, true);
  for (const Formula &guard : emitter.guards)
    fine = join(Op::Or, fine, Formula::apply(Op::Not, {guard}));
  if (isConstant(fine, true))
    return emitter.guards.empty();
  bool isSpelled = !subscript.isSlice && !subscript.text.starts_with('-');
  std::string clamps, start = isSpelled ? subscript.text : spell(emitter, first);
  // The upper bound of a slice that descends is included, and its lower one is not.
  if (!isConstant(starts, true))
    clamps =
        quote(descends ? "max(-1, " + spell(emitter, first - one) + ")" : "max(0, " + start + ")");
  if (!isConstant(ends, true))
    clamps +=
        (clamps.empty() ? "" : " and ") +
        quote("min(" + (subscript.isSlice ? spell(emitter, descends ? last : end) : start) + ", " +
              spell(emitter, subscript.isSlice && !descends ? size : size - one) + ")");
  std::string message = outside(emitter, subscript) + "; clamp it with " + clamps +
                        ", extend the tensor with `pad`, or use " + lenientForms;
  if (isConstant(fine, false))
    emitter.fail(Mistake::Subscript, message);
  emitter.requireAtLaunch(fine, message);
  return emitter.guards.empty();
}

void deferChecks(Emitter &emitter, mlir::Operation *access, llvm::ArrayRef<IndexCheck> checks) {
  if (!checks.empty())
    emitter.unchecked[access] = checks;
}

} // namespace tilec::frontend
