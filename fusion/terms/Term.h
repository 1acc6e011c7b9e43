//===- Term.h - One element of a tensor, as a formula of its axes ---------===//
//
// Fusion works on formulas in index notation, where there are no shapes left to
// transpose or broadcast:
//
//   softmax(x) @ v   is   product(l, exp(x[s, l] - max(l, x[s, l])) / ..., v[l, d])
//
// Terms never change, and equal terms are one pointer.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilec::fusion {

struct Node;
using Term = const Node *;
using Terms = llvm::SmallVector<Term, 4>;

/// Each comment lists the operands.
enum class Kind {
  Constant, ///< Its value is `attribute`.
  Input,    ///< A number that the launcher passes: `Pool::input(number)`.
  /// {extent} or {extent, part}. It takes each value below its extent. With a `part`, which is
  /// another axis, it takes only that one's split of them. With an `attribute`, it is *abreast* of
  /// the others that have one: their tiles make one axis of the grid, one after another.
  Axis,
  Map,  ///< The elementwise op `name`, with the dictionary `attribute`.
  Read, ///< {indices...} of `Pool::view(number)`. It is zero outside the view.

  // These three bind their axis. With `max`, which is a `RunningMax`, a sum weighs each term by
  // exp((max - final max) * rate).
  Reduce, ///< {axis, body} or {axis, body, max}; `number` is an `AtomicRMWKind`.
  /// {axis, left, right} or {axis, left, right, max}: the sum of left * right. Its `attribute` is
  /// the format of `tile.dot`.
  Product,
  FinalMax, ///< {axis, max}: where a running maximum ends.

  RunningMax, ///< {axis, source, rate}: a finite number, never far below any source so far.
  Scan,       ///< {axis, sources...}: result `number` of `op`, from the axis's start.
  Inside,     ///< {axis}: false where a tile reaches past the axis's end.
  First,      ///< {axis}: its first value in the tile.

  Domain, ///< Has no value. It makes a write happen for each value of its operands' axes.
  /// {domain, mask, value, expected, indices...}. With an `op`, it is that atomic's old value. With
  /// an `attribute`, it *accumulates*: it adds its value atomically, and has none of its own.
  Write,
  Debug, ///< The operands of `op`, which prints, or asserts for each value of its axes.
};

struct Node {
  Kind kind;
  mlir::Type type;
  Terms operands = {};
  int number = 0;
  mlir::Attribute attribute = {};
  mlir::StringAttr name = {};
  mlir::Operation *op = nullptr;

  // The pool fills in the rest.
  int id = 0; ///< Later terms have higher ones.
  mlir::LocationAttr location = {};
  Terms free = {}; ///< The axes that it varies along.
  /// For each axis that is bound anywhere in it, how deeply its reductions nest.
  llvm::SmallVector<std::pair<Term, int>, 2> nesting = {};
  Terms scanned = {};       ///< The axes that it has a scan along.
  int products = 0;         ///< How deeply products nest in it.
  int depth = 0;            ///< The longest path through its operands.
  bool mayOverflow = false; ///< Whether it is made from a number that may have any size.
  bool reads = false;       ///< Whether it depends on memory.
  std::optional<int64_t> integerValue = {};

  template <typename... Ops>
  bool is() const {
    return name && ((name == Ops::getOperationName()) || ...);
  }
  bool binds() const { return kind >= Kind::Reduce && kind <= Kind::FinalMax; }
  bool isAccess() const { return kind == Kind::Read || kind == Kind::Write; }
  bool accumulates() const { return kind == Kind::Write && attribute; }
  bool isAtomic() const { return kind == Kind::Write && (op || attribute); }
  bool isSum() const {
    return kind == Kind::Product ||
           (kind == Kind::Reduce && reduction() == mlir::arith::AtomicRMWKind::addf);
  }
  bool varies(Term axis) const { return llvm::is_contained(free, axis); }
  /// How many passes along `axis` it takes.
  int passes(Term axis) const;

  Term operator[](size_t index) const { return operands[index]; }
  Term axis() const { return operands[0]; }
  Term extent() const { return operands[0]; }
  Term part() const { return operands.size() > 1 ? operands[1] : nullptr; }
  bool isAbreast() const { return kind == Kind::Axis && attribute; }
  /// The running maximum of a term that binds, or null.
  Term runningMax() const {
    return operands.back()->kind == Kind::RunningMax ? operands.back() : nullptr;
  }
  /// What a `Reduce` or `Product` combines.
  llvm::ArrayRef<Term> factors() const {
    return llvm::ArrayRef(operands).drop_front().drop_back(runningMax() ? 1 : 0);
  }
  llvm::ArrayRef<Term> indices() const {
    return llvm::ArrayRef(operands).drop_front(kind == Kind::Write ? 4 : 0);
  }
  /// The axes for whose values an effect happens, outermost first.
  Terms domain() const { return kind == Kind::Write ? operands[0]->free : free; }
  Term mask() const { return operands[1]; }
  Term value() const { return operands[2]; }

  /// How a term that binds combines its elements.
  mlir::arith::AtomicRMWKind reduction() const;
  mlir::arith::CmpIPredicate predicate() const;
  std::optional<int64_t> integer() const { return integerValue; }
  std::optional<double> real() const;
};

inline int64_t bytesOf(Term term) { return (term->type.getIntOrFloatBitWidth() + 7) / 8; }

/// Every term in `roots`, operands first. It does not look into an axis, or into a term that
/// `enters` refuses.
std::vector<Term> termsIn(llvm::ArrayRef<Term> roots, llvm::function_ref<bool(Term)> enters = {});

} // namespace tilec::fusion
