//===- Builtin.h - The names that need no declaration ---------------------===//
//
// A built-in is a row in its family's table. What the language can say for
// itself belongs in prelude.tile instead.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Operators.h"

namespace tilec::frontend {

using Arguments = llvm::ArrayRef<Value>;

struct Builtin {
  std::string_view name;
  /// As in Python: `x, *, axis=`. One that ends in `=` is `None` if it is left out, and those after
  /// `*` need their keyword. One named `elements` takes `x[...]` unread, as an `Access`.
  std::string_view parameters;
  /// Null for `range` and `unroll`, which only a `for` may call.
  Value (*emit)(Emitter &, Arguments) = nullptr;
};

const Builtin *findBuiltin(std::string_view name);
/// An element type, `inf`, `nan` or `pi`.
std::optional<Value> findConstant(std::string_view name);
/// Whether `name` is a built-in of the language that this version lacks.
bool isUnsupported(std::string_view name);

llvm::ArrayRef<Builtin> elementwiseBuiltins();
llvm::ArrayRef<Builtin> reductionBuiltins();
llvm::ArrayRef<Builtin> shapeBuiltins();

/// `x.T`.
Value transpose(Emitter &emitter, const Value &value);
/// Distinct axes of a tile of `rank` axes, each of which may count from the end.
Shape asAxes(Emitter &emitter, const Value &value, size_t rank);

} // namespace tilec::frontend
