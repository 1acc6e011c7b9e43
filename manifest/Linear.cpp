//===- Linear.cpp - Extents that bind a dimension -------------------------===//
#include "manifest/Linear.h"

namespace tilec::manifest {
namespace {

/// Its arithmetic wraps, as `evaluate`'s does. A constant has no leaf.
struct Line {
  const Expr *leaf = nullptr;
  std::uint64_t scale = 0, offset = 0;
};

std::optional<Line> lineOf(const Expr &expr) {
  if (expr.op == Op::Dimension || expr.op == Op::Argument)
    return Line{&expr, 1, 0};
  if (const auto *integer = std::get_if<std::int64_t>(&expr.value);
      integer && expr.op == Op::Constant)
    return Line{.offset = std::uint64_t(*integer)};
  if (expr.op != Op::Add && expr.op != Op::Subtract && expr.op != Op::Multiply)
    return std::nullopt;
  std::optional<Line> a = lineOf(expr.operands[0]), b = lineOf(expr.operands[1]);
  if (!a || !b || (a->leaf && b->leaf && (expr.op == Op::Multiply || *a->leaf != *b->leaf)))
    return std::nullopt;
  const Expr *leaf = a->leaf ? a->leaf : b->leaf;
  if (expr.op == Op::Multiply)
    return Line{leaf, a->scale * b->offset + b->scale * a->offset, a->offset * b->offset};
  return expr.op == Op::Add ? Line{leaf, a->scale + b->scale, a->offset + b->offset}
                            : Line{leaf, a->scale - b->scale, a->offset - b->offset};
}

} // namespace

std::optional<Linear> asLinear(const Expr &expr) {
  std::optional<Line> line = lineOf(expr);
  if (!line || std::int64_t(line->scale) <= 0)
    return std::nullopt;
  return Linear{line->leaf->op, line->leaf->index, std::int64_t(line->scale),
                std::int64_t(line->offset)};
}

} // namespace tilec::manifest
