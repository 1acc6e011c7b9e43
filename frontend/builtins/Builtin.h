//===- Builtin.h - The names that need no declaration ---------------------===//
//
// A built-in is a row in its family's table. What the language can say for
// itself belongs in `prelude/` instead, which alone sees the names that start
// with `_`.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Extents.h"
#include "frontend/check/Operators.h"

namespace tilec::frontend {

using Arguments = llvm::ArrayRef<Value>;

struct Builtin {
  std::string_view name;
  /// As in Python: `x, *, axis=`. One that ends in `=` is `None` if it is left out, and those after
  /// `*` need their keyword. One named `elements` takes `x[...]` unread, as a `Selection`,
  /// one named `whole` takes a tensor unread, and `...` takes any number of arguments, as a tuple.
  std::string_view parameters;
  /// Null for `range` and `unroll`, which only a `for` may call.
  Value (*emit)(Emitter &, Arguments) = nullptr;
};

const Builtin *findBuiltin(std::string_view name);
/// An element type, `inf`, `nan` or `pi`.
std::optional<Value> findConstant(std::string_view name);
/// The names that the two functions above find.
std::vector<std::string> builtinNames();

llvm::ArrayRef<Builtin> atomicBuiltins();
llvm::ArrayRef<Builtin> gatherBuiltins();
llvm::ArrayRef<Builtin> elementwiseBuiltins();
llvm::ArrayRef<Builtin> productBuiltins();
llvm::ArrayRef<Builtin> reductionBuiltins();
llvm::ArrayRef<Builtin> shapeBuiltins();

Value reduceWithHelper(Emitter &emitter, Arguments arguments);
Value scanWithHelper(Emitter &emitter, Arguments arguments);
Value print(Emitter &emitter, Arguments arguments);
/// Its `x` holds float tiles, or `None`, whose gradient is `None`.
Value grad(Emitter &emitter, Arguments arguments);
Value detach(Emitter &emitter, Arguments arguments);
Value einsum(Emitter &emitter, Arguments arguments);
/// `a @ b`. A `precision` that is not for the operands' type changes nothing.
Tile product(Emitter &emitter, const Value &a, const Value &b, std::string_view precision);
/// `permute`, for axes that have been checked.
Tile permuteBy(Emitter &emitter, const Tile &tile, llvm::ArrayRef<int64_t> axes);
/// `x.T`.
Value transpose(Emitter &emitter, Arguments arguments);
/// Distinct axes of a tile of `rank` axes, each of which may count from the end.
Shape asAxes(Emitter &emitter, const Value &value, size_t rank);
/// The same, in ascending order; all of them for `None`.
Shape asAxesOrAll(Emitter &emitter, const Value &value, size_t rank);
/// One such axis; `otherwise` for `None`.
int64_t asAxis(Emitter &emitter, const Value &value, size_t rank, int64_t otherwise);
/// `take_along`, for `int` indices of the tile's rank or less.
Tile takeAlong(Emitter &emitter, const Tile &tile, mlir::Value indices, int64_t axis);

} // namespace tilec::frontend
