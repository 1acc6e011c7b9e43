//===- Builder.h - Writing one thread's scalar code -----------------------===//
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace tilec::codegen {

using Values = llvm::SmallVector<mlir::Value>;
class Builder;

/// A signed integer in the generated code. Its operators emit ops, and fold constants.
class Int {
public:
  Int() = default;
  Int(Builder &builder, mlir::Value value) : builder(&builder), value(value) {}
  operator mlir::Value() const { return value; }
  explicit operator bool() const { return static_cast<bool>(value); }

  /// A constant of the same type.
  Int like(int64_t constant) const;
  /// Truncated, or extended by its sign.
  Int to(unsigned width) const;
  Int zeroExtended(unsigned width) const;
  Int clamped(int64_t low, int64_t high) const { return max(low).min(high); }
  Int select(Int ifTrue, Int ifFalse) const;
  bool isTrue() const;

#define TILE_OPERATOR(name, ...)                                                                   \
  Int name(Int other) const { return __VA_ARGS__(other); }                                         \
  Int name(int64_t other) const { return __VA_ARGS__(like(other)); }
  TILE_OPERATOR(operator+, apply<mlir::arith::AddIOp>)
  TILE_OPERATOR(operator-, apply<mlir::arith::SubIOp>)
  TILE_OPERATOR(operator*, apply<mlir::arith::MulIOp>)
  TILE_OPERATOR(operator/, apply<mlir::arith::DivUIOp>) // Of numbers that are not negative.
  TILE_OPERATOR(operator%, apply<mlir::arith::RemUIOp>) // Likewise.
  TILE_OPERATOR(operator&, apply<mlir::arith::AndIOp>)
  TILE_OPERATOR(operator|, apply<mlir::arith::OrIOp>)
  TILE_OPERATOR(operator^, apply<mlir::arith::XOrIOp>)
  TILE_OPERATOR(operator<<, apply<mlir::arith::ShLIOp>)
  TILE_OPERATOR(operator>>, apply<mlir::arith::ShRUIOp>)
  TILE_OPERATOR(min, apply<mlir::arith::MinSIOp>)
  TILE_OPERATOR(max, apply<mlir::arith::MaxSIOp>)
  TILE_OPERATOR(equals, compare<mlir::arith::CmpIPredicate::eq>)
  TILE_OPERATOR(operator<, compare<mlir::arith::CmpIPredicate::slt>)
  TILE_OPERATOR(operator<=, compare<mlir::arith::CmpIPredicate::sle>)
  TILE_OPERATOR(operator>, compare<mlir::arith::CmpIPredicate::sgt>)
  TILE_OPERATOR(operator>=, compare<mlir::arith::CmpIPredicate::sge>)
  TILE_OPERATOR(isIndexInto, compare<mlir::arith::CmpIPredicate::ult>)
#undef TILE_OPERATOR

private:
  template <typename Op>
  Int apply(Int other) const;
  template <mlir::arith::CmpIPredicate predicate>
  Int compare(Int other) const;

  Builder *builder = nullptr;
  mlir::Value value;
};

class Builder : public mlir::ImplicitLocOpBuilder {
public:
  /// Starts at the end of `entry`, and keeps every constant at its top.
  Builder(mlir::Location location, mlir::Block *entry);
  /// What is being written. A block does not know this until the op around it is finished.
  mlir::Operation *function() const { return entry->getParentOp(); }

  mlir::Value constant(mlir::TypedAttr value);
  mlir::Value zero(mlir::Type type) { return constant(getZeroAttr(type)); }
  mlir::Value f32(float value) { return constant(getF32FloatAttr(value)); }
  Int i32(int64_t value) { return wrap(constant(getI32IntegerAttr(value))); }
  Int boolean(bool value) { return wrap(constant(getBoolAttr(value))); }
  Int wrap(mlir::Value value) { return {*this, value}; }

  mlir::Value bitcast(mlir::Value value, mlir::Type type);
  /// The address of `count` local variables.
  mlir::Value variable(mlir::Type type, int64_t count = 1);
  /// The address of an i32 that starts as `initial`.
  mlir::Value variable(Int initial);
  Int read(mlir::Value variable);
  void assign(mlir::Value variable, Int value);

  void when(Int condition, llvm::function_ref<void()> body);
  Values choose(Int condition, llvm::function_ref<Values()> ifTrue,
                llvm::function_ref<Values()> ifFalse);
  /// A loop from `begin` to `end` that carries values, and returns the last ones.
  Values loop(Int begin, Int end, Int step, llvm::ArrayRef<mlir::Value> initial,
              llvm::function_ref<Values(Int, Values)> body);

  /// Elements of one type as the words of one memory access: i32s, or a single i16.
  Values pack(llvm::ArrayRef<mlir::Value> elements);
  Values unpack(llvm::ArrayRef<mlir::Value> words, mlir::Type element, size_t count);

  /// Inline PTX. `$0` and up name the results, then `inputs`. The results start out as `tied`, if
  /// there are any. Unless it is pure, it keeps its place among other effects.
  enum class Purity { Pure, Ordered };
  Values ptx(Purity purity, llvm::StringRef text, mlir::TypeRange results,
             llvm::ArrayRef<mlir::Value> inputs, llvm::ArrayRef<mlir::Value> tied = {});
  /// An instruction from f32s to an f32.
  mlir::Value f32Instruction(llvm::StringRef name, llvm::ArrayRef<mlir::Value> inputs);

  /// Where `active`, loads `bytes` from `space` (`global`, with any hint, or `shared`); elsewhere
  /// gives the words in `otherwise`.
  Values load(llvm::StringRef space, Int address, int64_t bytes, Int active,
              llvm::ArrayRef<mlir::Value> otherwise);
  void store(llvm::StringRef space, Int address, llvm::ArrayRef<mlir::Value> elements, Int active);
  /// Where an `address` in shared memory lies in one block of the cluster.
  Int inBlock(Int rank, Int address);
  /// Stores to the shared memory of every block of the cluster.
  void storeShared(Int address, llvm::ArrayRef<mlir::Value> elements, Int active);

  int cluster = 1;

private:
  /// The word, or half of one, that holds `bytes`, if they were unpacked from at most two; or null.
  mlir::Value permute(llvm::ArrayRef<mlir::Value> bytes);

  mlir::Block *entry;
  /// For each byte that `unpack` has made, its word and its place there.
  llvm::DenseMap<mlir::Value, std::pair<mlir::Value, int>> origins;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
};

template <typename Op>
Int Int::apply(Int other) const {
  return builder->wrap(builder->createOrFold<Op>(value, other.value));
}

template <mlir::arith::CmpIPredicate predicate>
Int Int::compare(Int other) const {
  return builder->wrap(builder->createOrFold<mlir::arith::CmpIOp>(predicate, value, other.value));
}

/// `{$first, ...}`: `count` operands of inline PTX.
std::string operandList(size_t first, size_t count);

} // namespace tilec::codegen
