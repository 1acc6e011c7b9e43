//===- Var.h - Arithmetic that emits ops, so that a rule is a formula -----===//
//
// Arithmetic is done in at least `f32`. Moving elements keeps their type, so a
// `bf16` gradient reaches a product without being widened and rounded again.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/tile/TileDialect.h"

#include "mlir/IR/Builders.h"

namespace tilec::gradient {

class Var;
using Vars = llvm::SmallVector<Var, 3>;
using Shape = llvm::SmallVector<int64_t, 4>;

/// The number that a float scalar or tile is known to be.
std::optional<double> constantOf(mlir::Value value);

/// Whether `op` only moves or repeats elements.
bool isView(mlir::Operation *op);
/// `f32`, or `f64` for itself.
mlir::Type widened(mlir::Type element);

/// A scalar or a tile. As a gradient, a null one is zero.
class Var {
public:
  Var() = default;
  Var(mlir::ImplicitLocOpBuilder &builder, mlir::Value ir) : ir(ir), builder(&builder) {}

  explicit operator bool() const { return bool(ir); }
  llvm::ArrayRef<int64_t> shape() const { return tile::shapeOf(ir.getType()); }
  mlir::Type element() const { return mlir::getElementTypeOrSelf(ir); }

  Var with(mlir::Value other) const { return {*builder, other}; }
  template <typename Op, typename... Arguments>
  Var make(Arguments... arguments) const {
    return with(Op::create(*builder, arguments...));
  }
  /// An elementwise op of one operand.
  template <typename Op>
  Var map() const {
    return make<Op>(wide().ir);
  }

  /// These three have this one's shape. A float is in its widened type.
  Var constant(double value) const;
  Var filled(mlir::TypedAttr value) const;
  Var coordinates(int axis) const;
  Vars coordinates() const;

  Var to(mlir::Type type) const;
  Var wide() const { return to(widened(element())); }

  Var reshape(llvm::ArrayRef<int64_t> to) const;
  Var broadcast(llvm::ArrayRef<int64_t> to) const;
  Var permute(llvm::ArrayRef<int32_t> order) const;
  /// Swaps the last two axes.
  Var transpose() const;
  /// Element `i` along `axis` is this one's `i + by`, or zero.
  Var shift(int axis, int64_t by) const;
  Var gather(llvm::ArrayRef<Var> indices, llvm::ArrayRef<int64_t> to) const;
  Var scatter(llvm::ArrayRef<Var> indices, llvm::ArrayRef<int64_t> to) const;
  /// Whether `indices` name each element of this one in its own place.
  bool isNamedBy(llvm::ArrayRef<Var> indices) const;

  /// It keeps the axis, with an extent of 1.
  Var sum(int axis) const;
  /// Undoes a broadcast from `to`.
  Var sumTo(llvm::ArrayRef<int64_t> to) const;

  /// Zero where `mask` is false, even if this is NaN. A null mask is true.
  Var onlyWhere(Var mask) const;
  /// Undoes `onlyWhere`: gives the value and the mask.
  std::pair<Var, Var> unmasked() const;
  /// Gives a value and a number whose product this is. It looks through masks and views.
  std::pair<Var, double> unscaled() const;
  /// Undoes that.
  Var scaled(double factor) const;

  mlir::Value ir;
  mlir::ImplicitLocOpBuilder *builder = nullptr;
};

/// The second operand of an operator.
struct Operand {
  Operand(Var var) : var(var) {}
  Operand(double number) : number(number) {}

  /// Widened, and in the shape of `first`.
  Var beside(Var first) const { return var ? var.wide() : first.constant(number); }

  Var var;
  double number = 0;
};

Var operator+(Var a, Operand b);
Var operator-(Var a, Operand b);
Var operator*(Var a, Operand b);
Var operator/(Var a, Operand b);
Var operator-(Var a);
/// The sum of two gradients, either of which may be null.
Var accumulate(Var a, Var b);

Var compare(mlir::arith::CmpFPredicate predicate, Var a, Operand b);
Var where(Var mask, Var a, Operand b);
/// Of masks. A null one is true.
Var operator&(Var a, Var b);
Var operator~(Var mask);

using Combine = llvm::function_ref<Vars(llvm::ArrayRef<Var> earlier, llvm::ArrayRef<Var> later)>;
Vars scan(llvm::ArrayRef<Var> sources, int axis, bool reverse, Combine combine);

llvm::SmallVector<mlir::Value> valuesOf(llvm::ArrayRef<Var> vars);
Vars varsOf(mlir::ImplicitLocOpBuilder &builder, mlir::ValueRange values);

} // namespace tilec::gradient
