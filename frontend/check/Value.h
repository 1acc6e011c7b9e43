//===- Value.h - What an expression stands for ----------------------------===//
#pragma once

#include "frontend/check/Symbol.h"
#include "manifest/LaunchPlan.h"
#include "manifest/Signature.h"

#include "mlir/IR/Value.h"

namespace tilec::frontend {

struct Builtin;
struct Tensor;
struct Value;

using Shape = llvm::SmallVector<int64_t, 4>;
using Tuple = std::vector<Value>;
using manifest::None;

/// A scalar or a tile that has a type. IR integers are signless, so `type` says more than `ir`.
struct Tile {
  /// A func can store into what `zeros` and its kin make, and need not fill what `empty` makes.
  enum class Origin { Computed, Filled, Empty };

  DType type;
  mlir::Value ir;
  Symbol symbol;
  Origin origin = Origin::Computed;
  std::optional<size_t> weak; ///< Its place among the weak floats; see WeakFloats.h.
  bool isProduct = false;     ///< It has come straight from `@`, through no name and no cast.

  llvm::ArrayRef<int64_t> shape() const;
};

/// An index that the device has to find inside its axis; see Bounds.h.
struct IndexCheck {
  size_t axis;
  mlir::Value size;
  /// It is a tile, or is in a `parallel` loop, so it may leave its axis if made of positions alone.
  bool mayPad;
  std::string message;
  Place place;
  mlir::LocationAttr caller;
};

/// Some elements of a tensor, not yet read or written: `x[rows, :]`.
struct Selection {
  const Tensor *tensor;
  Shape shape;
  std::vector<mlir::Value> indices;
  /// In a func, the same elements as a view of `tensor`, if the launcher can find them.
  std::optional<manifest::View> part;
  std::vector<IndexCheck> checks;
  bool isClamped = false; ///< One of its slices has bounds from memory.
};

/// A variable that run-time control flow has left without one value. Using it is the mistake.
struct Unset {
  Mistake kind;
  std::string reason;
};

// NOLINTNEXTLINE(bugprone-exception-escape): it sees a throw in `std::variant` that cannot happen.
struct Value : std::variant<None, Number, Tile, DType, std::string, Tuple, const Tensor *,
                            Selection, const Item *, const Builtin *, Unset> {
  using variant::variant;

  template <typename T>
  const T *as() const {
    return std::get_if<T>(this);
  }
  template <typename T>
  T *as() {
    return std::get_if<T>(this);
  }
  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(*this);
  }

  bool isNumeric() const { return is<Number>() || is<Tile>(); }
  /// These two are for numeric values only.
  DType type() const;
  llvm::ArrayRef<int64_t> shape() const;

  /// The value of a number, or of a typed scalar that is known when compiling.
  std::optional<Number> constant() const;
};

/// A tensor argument, or a func's temporary.
struct Tensor {
  std::string name;
  DType type;
  manifest::Mode mode;
  Tuple shape;
  const TypeExpr *declared = nullptr; ///< Of an argument.
  // A temporary is just a value, its `contents`, until something writes to it. So is what a func
  // is passed to read. Otherwise the tensor has a `view`, and in a func a `place`.
  mutable std::optional<Tile> contents;
  mutable mlir::Value view;
  mutable manifest::View place;
};

/// Whether two values that hold no run-time data are the same.
bool sameConstant(const Value &a, const Value &b);

// Phrases for messages.
std::string quote(DType type);
/// The extents with commas between them, as the entry that holds `block` names them.
std::string spellExtents(llvm::ArrayRef<int64_t> shape, mlir::Block *block);
std::string describe(const Value &value);
/// `number` and `noun`, in the plural if need be: "1 axis", "2 axes".
std::string count(size_t number, std::string_view noun, std::string_view plural = {});

} // namespace tilec::frontend
