//===- ValueTest.cpp - Values, elements and expressions -------------------===//
#include "api/Dlpack.h"
#include "manifest/Element.h"
#include "test/runtime/core/Signatures.h"

#include <cmath>

namespace tilec::test {
namespace {

using Int = std::int64_t;
using enum ElementType;

TEST(Value, IsReadBackAsItIsSpelt) {
  for (Value value : std::vector<Value>{None(), true, false, Int{-7}, INT64_MIN, INT64_MAX, 1.0,
                                        1e-5, 1e300, 0.1, -HUGE_VAL, BF16, U8})
    EXPECT_EQ(parseValue(spell(value)), value) << spell(value);
  EXPECT_EQ(parseValue("1_000"), Value(Int{1000}));
  EXPECT_EQ(parseValue("-0xff"), Value(Int{-255}));
  EXPECT_EQ(parseValue("0b101"), Value(Int{5}));
  EXPECT_EQ(parseValue("int"), Value(I64));
  for (const char *text : {"", "-", "--1", "0x", "0b2", "1.5x", "_1", "9223372036854775808", "f24"})
    EXPECT_EQ(parseValue(text), std::nullopt) << text;
}

TEST(Value, EveryTypeHasItsOwnDlpackCode) {
  for (int i = 0; i <= int(F64); ++i)
    EXPECT_EQ(fromDlpack(toDlpack(ElementType(i))), ElementType(i));
  EXPECT_EQ(fromDlpack({TILE_TYPE_FLOAT, 32, 4}), std::nullopt);
}

TEST(Element, EveryNarrowFloatSurvivesWideningAndTiesGoToEven) {
  for (ElementType type : {F8E4M3, F8E5M2, F16, BF16})
    for (unsigned bits = 0, next = 1; next < 1u << 8 * bytesOf(type); bits = next++) {
      double low = toDouble(readElement(type, &bits)), high = toDouble(readElement(type, &next));
      if (!std::isfinite(low) || !std::isfinite(high))
        continue;
      unsigned same = 0, middle = 0;
      writeElement(type, low, &same);
      writeElement(type, (low + high) / 2, &middle);
      ASSERT_EQ(same, bits) << nameOf(type);
      ASSERT_EQ(middle, bits % 2 ? next : bits) << nameOf(type);
    }
}

TEST(Element, CastsAsTheLanguageDoes) {
  struct {
    ElementType type;
    Scalar from, to;
  } cases[] = {{F16, 0.1, 0.0999755859375}, {F16, 65519.0, 65504.0},     {F16, 65520.0, HUGE_VAL},
               {F16, 0x1p-24, 0x1p-24},     {BF16, Int{257}, 256.0},     {BF16, -1e300, -HUGE_VAL},
               {F8E4M3, HUGE_VAL, 448.0},   {F8E4M3, 0x1p-9, 0x1p-9},    {F8E5M2, -1e9, -57344.0},
               {I8, Int{200}, Int{-56}},    {U8, Int{-1}, Int{255}},     {I8, -1e9, Int{-128}},
               {I32, -2.9, Int{-2}},        {U16, -2.9, Int{0}},         {I64, 1e30, INT64_MAX},
               {U64, 1e30, Int{-1}},        {I32, std::nan(""), Int{0}}, {Bool, 0.25, Int{1}}};
  for (const auto &[type, from, to] : cases)
    EXPECT_EQ(cast(type, from), to) << nameOf(type) << " of " << toDouble(from);
  EXPECT_TRUE(std::isnan(toDouble(cast(F8E4M3, std::nan("")))));
}

TEST(Expr, ComputesAsPythonDoesButWrapsAndDividesByZero) {
  struct {
    Op op;
    Int a, b, result;
  } cases[] = {{Op::FloorDiv, -7, 2, -4},
               {Op::FloorDiv, 7, -2, -4},
               {Op::FloorDiv, 7, 0, 0},
               {Op::FloorDiv, INT64_MIN, -1, INT64_MIN},
               {Op::Modulo, -7, 2, 1},
               {Op::Modulo, 7, -2, -1},
               {Op::Modulo, 7, 0, 0},
               {Op::CeilDiv, 7, 2, 4},
               {Op::CeilDiv, -7, 2, -3},
               {Op::CeilDiv, 7, 0, 0},
               {Op::Add, INT64_MAX, 1, INT64_MIN},
               {Op::Power, -3, 3, -27},
               {Op::ShiftLeft, 1, 64, 0},
               {Op::ShiftRight, -8, 70, -1},
               {Op::NextPow2, 77, 0, 128},
               {Op::Min, -1, 2, -1},
               {Op::LessEqual, 2, 2, 1},
               {Op::Divide, 7, 2, 3}};
  for (auto [op, a, b, result] : cases)
    EXPECT_EQ(evaluateInteger(Expr::apply(op, {Expr::constant(a), Expr::constant(b)}), {}, {}),
              result)
        << int(op) << " of " << a << " and " << b;
}

TEST(Expr, ReadsDimensionsAndArguments) {
  Expr small = Expr::apply(Op::Less, {Expr::argument(1), Expr::real(0.5)});
  Expr expr =
      Expr::apply(Op::Select, {small, Expr::cast(I8, Expr::dimension(0)), Expr::constant(9)});
  std::vector<Int> dimensions{300};
  EXPECT_EQ(evaluateInteger(expr, dimensions, std::vector<Scalar>{Int{0}, 0.25}), 44);
  EXPECT_EQ(evaluateInteger(expr, dimensions, std::vector<Scalar>{Int{0}, 0.75}), 9);
}

} // namespace
} // namespace tilec::test
