//===- CallTest.cpp - Checking arguments, and the facts about them --------===//
#include "runtime/core/LikelyFacts.h"
#include "test/runtime/core/Signatures.h"

namespace tilec::test {
namespace {

using Int = std::int64_t;
using Operands = std::vector<Operand>;

const Tensor x = matrix(base, 5, 8), y = matrix(2 * base, 5, 8);

std::string problem(const Operands &operands, const Signature &signature = scale()) {
  return messageOf(core::bind(signature, operands));
}

TEST(Call, BindsDimensionsScalarsAndTheGrid) {
  Signature signature = scale();
  Operands operands{x, y};
  Expected<core::Call> call = core::bind(signature, operands);
  ASSERT_TRUE(call) << messageOf(call);
  EXPECT_THAT(call->dimensions, ElementsAre(5));
  EXPECT_THAT(call->grid, ElementsAre(2, 2, 1));
  EXPECT_EQ(call->programs, 4);
  EXPECT_EQ(call->arguments[2].bits, 3u);
  operands.emplace_back(Int{-2});
  EXPECT_EQ(core::bind(signature, operands)->arguments[2].bits, 0xfeu);
}

TEST(Call, NamesWhatIsWrong) {
  EXPECT_EQ(problem({x}), "argument `y` is missing");
  EXPECT_EQ(problem({x, y, Int{1}, Int{1}}), "`scale` takes 3 arguments, but was given 4");
  EXPECT_EQ(problem({x, Int{1}}), "argument `y` must be a tensor, not a scalar");
  EXPECT_EQ(problem({x, y, x}), "argument `by` must be a scalar, not a tensor");
  EXPECT_EQ(problem({x, y, Int{128}}), "argument `by` is `i8`, which cannot hold 128");
  EXPECT_EQ(problem({x, y, UINT64_MAX}),
            "argument `by` is `i8`, which cannot hold 18446744073709551615");
  EXPECT_EQ(problem({x, y, 1.5}), "argument `by` is `i8`, which cannot hold 1.5");
  EXPECT_EQ(problem({x, y, Int{0}}),
            "the assertion on line 3 of `scale` fails: no zero (`by` is 0)");
  EXPECT_EQ(problem({x, view(base, {5, 8}, {8, 1}, ElementType::F16)}),
            "argument `y` has `f16` elements, where `T` is `f32` (from `x`)");
  EXPECT_EQ(problem({x, view(base, {5}, {1})}), "argument `y` has 1 axis, not 2");
  EXPECT_EQ(problem({x, matrix(base, 6, 8)}),
            "argument `y` has 6 on axis 0, where `M` is 5 (from `x`)");
  EXPECT_EQ(problem({x, matrix(base, 5, 4)}),
            "argument `y` has 4 on axis 1, where `W` is 8 (from `x`)");
  EXPECT_THAT(problem({matrix(base, -1, 8), y}),
              HasSubstr("`x` has -1 on axis 0, but an extent is from 0"));
  EXPECT_EQ(problem({matrix(0, 5, 8), y}), "argument `x` has a null pointer");
  EXPECT_THAT(problem({matrix(base + 2, 5, 8), y}),
              HasSubstr("`x` does not start on a multiple of 4 bytes"));
  EXPECT_THAT(problem({view(base, {5, 8}, {INT64_MIN, 1}), y}),
              HasSubstr("reach beyond any memory"));
  EXPECT_THAT(problem({x, view(2 * base, {5, 8}, {0, 1})}),
              HasSubstr("several elements at one address"));
  EXPECT_EQ(problem({x, matrix(base + 4, 5, 8)}),
            "argument `y` is written, and overlaps `x` without being the same view; pass a "
            "copy of one of them");
}

TEST(Call, AnEmptyTensorNeedsNoMemoryAndGivesNoPrograms) {
  Signature signature = scale();
  EXPECT_EQ(core::bind(signature, Operands{matrix(0, 0, 8), matrix(0, 0, 8)})->programs, 0);
}

TEST(Call, RefusesAGridThatIsTooLarge) {
  Signature signature = scale();
  signature.grid = {Expr::constant(Int{1} << 40), Expr::constant(Int{1} << 40)};
  EXPECT_THAT(problem({x, y}, signature), HasSubstr("more than 2^48 programs"));
}

TEST(Call, BindsADimensionThroughAnOffsetOnlyAsALastResort) {
  Signature signature = scale();
  signature.arguments[0].shape[0] = {Expr::apply(Op::Add, {Expr::dimension(0), Expr::constant(1)}),
                                     "M + 1"};
  EXPECT_EQ(problem({x, y}, signature),
            "argument `x` has 5 on axis 0, where `M + 1` is 6 (`M` is 5)");
  EXPECT_THAT(*core::inferShape(signature, Operands{x}, 1), ElementsAre(4, 8));
  EXPECT_THAT(messageOf(core::inferShape(signature, Operands{matrix(base, 0, 8)}, 1)),
              HasSubstr("so `M` would be -1"));
  EXPECT_EQ(messageOf(core::inferShape(signature, {}, 1)), "argument `x` is missing");
  signature.arguments[0].mode = Mode::Out;
  EXPECT_EQ(messageOf(core::inferShape(signature, {}, 1)),
            "the shape of `y` depends on `M`, which no argument gives");
}

TEST(Call, LeavesAnAbsentTensorOutOfTheKernelsArguments) {
  Signature signature = scale();
  signature.arguments[0].optional = signature.arguments[0].absent = true;
  EXPECT_EQ(messageOf(core::inferShape(signature, {}, 0)), "argument `x` is left out");
  EXPECT_EQ(core::bind(signature, Operands{None(), y})->arguments.size(), 2u);
  EXPECT_EQ(problem({x, y}, signature),
            "argument `x` was passed, but `scale` is compiled without it");
}

/// The facts of a call whose first argument is `input`, and the first likely fact that it breaks.
std::pair<Facts, std::string> factsOf(const Tensor &input, driver::Address output = Int{1} << 50) {
  Signature signature = scale();
  for (Argument &argument : std::span(signature.arguments).first(2))
    argument.shape[1] = {Expr::dimension(1), "N"};
  signature.dimensions.emplace_back("N");
  Operands operands{input, matrix(output, input.shape[0], input.shape[1])};
  core::Call call = *core::bind(signature, operands);
  EXPECT_EQ(findBrokenFact(observeFacts(call), call), std::nullopt);
  EXPECT_EQ(findBrokenFact(core::noFacts(signature), call), std::nullopt);
  return {observeFacts(call), findBrokenFact(core::likelyFacts(signature), call).value_or("")};
}

TEST(Facts, FollowFromStridesAndAlignment) {
  struct {
    Tensor input;
    TensorFacts facts;
    const char *broken;
  } cases[] = {{x, {1, true, true}, nullptr},
               {view(base, {1, 8}, {3, 1}), {1, true, true}, nullptr},
               {view(base, {4, 8}, {1, 4}), {0, true, true}, "stride 1 on axis 1"},
               {view(base, {4, 8}, {16, 2}), {}, "stride 1 on axis 1"},
               {view(base, {4, 7}, {8, 1}), {1, true, false}, "axis 1 of `x` spans"},
               {view(base, {4, 8}, {9, 1}), {1}, "multiples of 16 bytes"},
               {view(base, {4, 8}, {0, 1}), {1}, "positive"},
               {view(base, {4, 8}, {-8, 1}), {1}, "positive"},
               {view(base, {2, 8}, {Int{1} << 38, 1}), {1}, "multiples of 16 bytes"},
               {view(base + 4, {4, 8}, {8, 1}), {1}, "its start"},
               {view(base, {0, 8}, {8, 1}), {1}, "not empty"}};
  for (const auto &[input, facts, broken] : cases) {
    auto [found, why] = factsOf(input);
    EXPECT_EQ(found.arguments[0], facts) << why;
    EXPECT_TRUE(broken ? why.find(broken) != std::string::npos : why.empty()) << why;
  }
}

TEST(Facts, NoticeHugeAndInPlaceArguments) {
  EXPECT_TRUE(factsOf(matrix(base, maxNarrowExtent, 8)).first.narrow);
  EXPECT_THAT(factsOf(matrix(base, maxNarrowExtent + 1, 8)).second, HasSubstr("2^30"));
  EXPECT_TRUE(factsOf(x).first.disjoint);
  EXPECT_THAT(factsOf(x, base).second, HasSubstr("also another argument"));
}

TEST(Facts, TheFastVariantAssumesNothingImpossible) {
  Signature signature = scale();
  signature.arguments[0].shape[1].value = Expr::constant(3);
  EXPECT_THAT(core::likelyFacts(signature).arguments,
              ElementsAre(TensorFacts{1}, TensorFacts{1, true, true}, TensorFacts{}));
}

} // namespace
} // namespace tilec::test
