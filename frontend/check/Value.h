//===- Value.h - What an expression stands for ----------------------------===//
#pragma once

#include "frontend/check/Symbol.h"
#include "runtime/manifest/Signature.h"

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
  DType type;
  mlir::Value ir;
  Symbol symbol;

  llvm::ArrayRef<int64_t> shape() const;
};

/// Some elements of a tensor, not yet read or written: `x[rows, :]`.
struct Access {
  const Tensor *tensor;
  Shape shape;
  std::vector<mlir::Value> indices;
};

/// A variable that run-time control flow has left without one value. Using it is the mistake.
struct Unset {
  Mistake kind;
  std::string reason;
};

// NOLINTNEXTLINE(bugprone-exception-escape): it sees a throw in `std::variant` that cannot happen.
struct Value : std::variant<None, Number, Tile, DType, std::string, Tuple, const Tensor *, Access,
                            const Item *, const Builtin *, Unset> {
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

/// A tensor argument.
struct Tensor {
  std::string name;
  DType type;
  manifest::Mode mode;
  Tuple shape;
  mlir::Value view;
  const TypeExpr *declared = nullptr; ///< Null for the stand-in by which a tile is subscripted.
};

/// Whether two values that hold no run-time data are the same.
bool sameConstant(const Value &a, const Value &b);

// Phrases for messages.
std::string quote(DType type);
std::string spell(llvm::ArrayRef<int64_t> shape);
std::string describe(const Value &value);
/// `number` and `noun`, in the plural if need be: "1 axis", "2 axes".
std::string count(size_t number, std::string_view noun, std::string_view plural = {});

} // namespace tilec::frontend
