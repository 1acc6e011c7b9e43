//===- Pool.h - Makes terms, and holds what they refer to -----------------===//
#pragma once

#include "fusion/terms/Term.h"
#include "manifest/LaunchPlan.h"
#include "manifest/Signature.h"

#include <deque>
#include <unordered_map>

namespace tilec::fusion {

/// A `manifest::View` whose numbers are terms.
struct View {
  struct Axis {
    Term extent;
    int along;
    Term step;
    std::vector<int> spans = {};

    bool operator==(const Axis &) const = default;
  };
  int tensor;
  mlir::Type element;
  Terms start;
  llvm::SmallVector<Axis> axes;

  Terms shape() const { return llvm::map_to_vector<4>(axes, std::mem_fn(&Axis::extent)); }
  bool operator==(const View &) const = default;
};

class Pool {
public:
  Pool(mlir::Location location, const manifest::Signature &signature,
       std::vector<manifest::Temporary> temporaries)
      : location(location), signature(signature), temporaries(std::move(temporaries)),
        builder(location.getContext()) {}

  /// The term that `node` describes, simplified.
  Term make(Node node);
  /// The same, just as it is.
  Term intern(Node node);
  Term rebuild(Term term, llvm::ArrayRef<Term> operands);

  Term constant(mlir::TypedAttr value);
  Term integer(int64_t value);
  Term boolean(bool value) { return constant(builder.getIntegerAttr(builder.getI1Type(), value)); }
  Term real(mlir::Type type, double value) { return constant(builder.getFloatAttr(type, value)); }
  Term zero(mlir::Type type) { return constant(builder.getZeroAttr(type)); }
  /// What leaves a reduction of this kind unchanged.
  Term identity(mlir::arith::AtomicRMWKind kind, mlir::Type type);
  Term input(const manifest::Expr &value, mlir::Type type);

  /// An axis of this extent that none of `taken` varies along, or 0 for an extent of 1. Axes are
  /// reused wherever they can be, so that a row's maximum runs along the row's own axis.
  Term axis(Term extent, llvm::ArrayRef<Term> taken);
  Term freshAxis(Term extent);

  /// An elementwise op. By default, it has the type of its last operand.
  template <typename Op>
  Term map(llvm::ArrayRef<Term> operands, mlir::Type type = {},
           llvm::ArrayRef<mlir::NamedAttribute> attributes = {}) {
    return make({Kind::Map, type ? type : operands.back()->type, Terms(operands), 0,
                 builder.getDictionaryAttr(attributes),
                 builder.getStringAttr(Op::getOperationName())});
  }
  /// What the elementwise `op` does, to other operands.
  Term map(mlir::Operation *op, llvm::ArrayRef<Term> operands);
  Term add(Term a, Term b) { return map<mlir::arith::AddIOp>({a, b}); }
  Term subtract(Term a, Term b) { return map<mlir::arith::SubIOp>({a, b}); }
  Term multiply(Term a, Term b) { return map<mlir::arith::MulIOp>({a, b}); }
  Term min(Term a, Term b) { return map<mlir::arith::MinSIOp>({a, b}); }
  Term max(Term a, Term b) { return map<mlir::arith::MaxSIOp>({a, b}); }
  /// These two divide by 1 if `b` is less.
  Term floorDiv(Term a, Term b) { return map<mlir::arith::FloorDivSIOp>({a, max(b, integer(1))}); }
  Term ceilDiv(Term a, Term b) { return floorDiv(add(a, subtract(b, integer(1))), b); }
  Term both(Term a, Term b) {
    return a->integer() == 1 || a == b ? b
           : b->integer() == 1         ? a
                                       : map<mlir::arith::AndIOp>({a, b});
  }
  Term select(Term test, Term a, Term b) { return map<mlir::arith::SelectOp>({test, a, b}); }
  Term compare(mlir::arith::CmpIPredicate predicate, Term a, Term b);
  Term less(Term a, Term b) { return compare(mlir::arith::CmpIPredicate::slt, a, b); }
  Term isInside(llvm::ArrayRef<Term> indices, llvm::ArrayRef<Term> shape);
  /// `value`, or 0 where the float `factor` is 0: their product is then 0, whatever `value` is.
  Term unlessZero(Term factor, Term value);
  /// `a * b` in `type`, as a product forms it.
  Term widenedProduct(Term a, Term b, mlir::Type type, mlir::arith::FastMathFlags flags = {});

  Term reduce(mlir::arith::AtomicRMWKind kind, Term axis, Term body);
  Term read(int view, llvm::ArrayRef<Term> indices);
  Term write(int view, llvm::ArrayRef<Term> indices, Term value, llvm::ArrayRef<Term> axes);

  int add(const View &view);
  /// A view of the whole of a new tensor in the workspace.
  int addTemporary(mlir::Type element, llvm::ArrayRef<Term> shape);
  const View &view(int number) const { return views[number]; }
  const manifest::Expr &input(int number) const { return inputs[number]; }
  manifest::ElementType typeOfTensor(int tensor) const;
  int tensorOf(Term access) const { return views[access->number].tensor; }
  /// The tensors of every `Read`, or of every `Write`, in `roots`.
  llvm::SmallDenseSet<int> tensorsIn(llvm::ArrayRef<Term> roots, Kind kind) const;

  /// Rebuilds `roots` from the bottom up, giving `after` each old term and what it has become.
  /// Where `before` gives a term, that stands for the old one as it is.
  Terms rewrite(llvm::ArrayRef<Term> roots, llvm::function_ref<Term(Term, Term)> after,
                llvm::function_ref<Term(Term)> before = {});
  /// Replaces `axis` where it is free.
  Terms substitute(llvm::ArrayRef<Term> roots, Term axis, Term replacement);

  mlir::Location location; ///< Where new terms come from.
  const manifest::Signature &signature;
  std::vector<manifest::Temporary> temporaries;
  mlir::Builder builder;
  bool isUnordered = false; ///< Whether floats may be added in an order that varies between runs.
  /// What `isAtMost` and `isInRange` have found.
  mutable llvm::DenseMap<std::pair<Term, Term>, bool> orders, ranges;

private:
  std::deque<Node> nodes;
  llvm::DenseMap<unsigned, Terms> byHash;
  llvm::DenseMap<Term, Term> simplified;
  std::unordered_map<int64_t, Term> integers;
  std::deque<View> views;
  llvm::DenseMap<int, llvm::SmallVector<int>> viewsOf; ///< By tensor.
  std::deque<manifest::Expr> inputs;
};

} // namespace tilec::fusion
