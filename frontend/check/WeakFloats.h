//===- WeakFloats.h - Floats that are made only of integers ---------------===//
//
// `1 / N` is an `f32` for want of any other type, so it is *weak*. Where it meets
// an `f64` or becomes an integer, all of it is worked out in `f64`:
//
//   int(2 ** bits - 1)   is   int(f64(2) ** bits - 1)
//
// It must still have one value. After `i = int(p)`, `p - floor(p)` has to see the
// `p` that `i` saw. So operations that share weak floats form a group, and go wide
// together. A first round of checking finds the groups that must, and a second
// emits them so. Their other users get the `f64` value rounded.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Value.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace tilec::frontend {

class Emitter;

class WeakFloats {
public:
  using Operation = llvm::function_ref<Value(Emitter &, llvm::ArrayRef<Value>)>;
  /// Operations are known by their locations, which are the same in both rounds.
  using Site = const void *;
  using Sites = llvm::DenseSet<Site>;

  WeakFloats(Emitter &emitter, Sites wide) : emitter(emitter), wide(std::move(wide)) {}

  /// The result of `operation`. Its floats are weak if all its operands' are.
  Value apply(Operation operation, llvm::ArrayRef<Value> operands);

  /// Whether `value` is, or holds, a weak float.
  bool holds(const Value &value) const;

  /// `tile` in `f64` if it is weak, and otherwise as it is.
  Tile strengthen(const Tile &tile);

  /// The `f64` value that `tile` has been rounded from, or else `tile`.
  Tile widest(const Tile &tile) const;

  /// Where the next round must work in `f64`.
  Sites wanted() const;

  DType defaultType = DType::F32; ///< Of a float that no operand gives one.

private:
  struct Weak {
    mlir::Value ir;
    Site site;
    std::optional<Tile> wide;
  };

  const Weak *find(const Tile &tile) const;
  bool leavesTypeOpen(const Value &value) const;

  Emitter &emitter;
  Sites wide, strengthened;
  std::vector<Weak> all;
  llvm::EquivalenceClasses<Site> groups;
};

} // namespace tilec::frontend
