//===- Plans.h - A func and its plan, for the tests -----------------------===//
#pragma once

#include "manifest/Manifest.h"
#include "test/runtime/core/Signatures.h"

#include <cmath>

namespace tilec::test {

inline const Expr rows = Expr::dimension(0), columns = Expr::dimension(1), zero = Expr::constant(0);

inline Argument tensorNamed(const char *name, Mode mode) {
  return {name, true, mode, ElementType::F32, "", {{rows, "M"}, {columns, "N"}}};
}

/// @grid(M)
/// kernel NAME(from: f32[M, N], to: out f32[M, N])
inline Signature moveKernel(const char *name) {
  return {
      name, {}, {tensorNamed("from", Mode::In), tensorNamed("to", Mode::Out)}, {"M", "N"}, {rows}};
}

inline View whole(int tensor) { return {tensor, {zero, zero}, {{rows, 0}, {columns, 1}}}; }

enum Kernels { Copy, Short, Long };
enum Tensors { X, At, Result, A, B, C, Saved };

inline Launch move(int kernel, int from, int to) {
  return {kernel, {whole(from), whole(to)}, {}, 7};
}
inline Step only(const Launch &launch) { return {{zero, {launch}}}; }

/// func chain(x: f32[M, N], at: int = 0) -> f32[M, N]
///
/// Its first step is one launch of `short`, which serves up to 100 columns and costs N; or three of
/// `long`, through two more temporaries, which cost 50.
inline Entry chain() {
  Entry entry{{"chain",
               {},
               {tensorNamed("x", Mode::In),
                {.name = "at", .type = ElementType::I64, .defaultValue = std::int64_t{0}},
                tensorNamed("result", Mode::Out)},
               {"M", "N"}}};
  entry.signature.arguments.back().isResult = true;
  Expr fits = Expr::apply(Op::LessEqual, {columns, Expr::constant(100)});
  Step first{{Expr::apply(Op::Select, {fits, columns, Expr::real(HUGE_VAL)}), {move(Short, X, C)}},
             {Expr::constant(50), {move(Long, X, A), move(Long, A, B), move(Long, B, C)}}};
  entry.plan = {std::vector<Temporary>(4, {ElementType::F32, {rows, columns}}),
                {{X, Saved, only(move(Copy, X, Saved))}},
                {first, only(move(Copy, C, Result)), only(move(Copy, X, Result))}};
  for (const char *name : {"copy", "short", "long"})
    entry.kernels.push_back({moveKernel(name), {{.symbol = name, .threads = 32}}});
  return entry;
}

} // namespace tilec::test
