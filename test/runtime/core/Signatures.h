//===- Signatures.h - Signatures and views for the tests ------------------===//
#pragma once

#include "runtime/core/Call.h"

#include <gmock/gmock.h>

namespace tilec::test {

using namespace manifest;
using core::Operand;
using core::Tensor;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr driver::Address base = 1 << 20;

inline Tensor view(driver::Address data, std::vector<std::int64_t> shape,
                   std::vector<std::int64_t> strides, ElementType type = ElementType::F32) {
  return {data, type, std::move(shape), std::move(strides)};
}

inline Tensor matrix(driver::Address data, std::int64_t rows, std::int64_t columns) {
  return view(data, {rows, columns}, {columns, 1});
}

/// @grid(cdiv(M, 4), 2)
/// kernel scale[T = f32, W = 8](x: T[M, W], y: out T[M, W], by: i8 = 3):
///     assert by != 0, "no zero"
inline Signature scale() {
  std::vector<Extent> shape{{Expr::dimension(0), "M"}, {Expr::constant(8), "W", "W"}};
  return {"scale",
          {{"T", ElementType::F32}, {"W", std::int64_t{8}}},
          {{"x", true, Mode::In, ElementType::F32, "T", shape},
           {"y", true, Mode::Out, ElementType::F32, "T", shape},
           {.name = "by", .type = ElementType::I8, .defaultValue = std::int64_t{3}}},
          {"M"},
          {Expr::apply(Op::CeilDiv, {Expr::dimension(0), Expr::constant(4)}), Expr::constant(2)},
          {{Expr::apply(Op::NotEqual, {Expr::argument(2), Expr::constant(0)}), "no zero", 3}}};
}

std::string messageOf(const auto &result) { return result ? "no error" : result.error().message; }

} // namespace tilec::test
