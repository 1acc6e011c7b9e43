//===- PolynomialTest.cpp - Sums of products of atoms ---------------------===//
#include "support/Polynomial.h"

#include <gtest/gtest.h>
#include <vector>

namespace tilec {
namespace {

using P = Polynomial<std::vector<char>>;
const P n = P::of('n'), d = P::of('d');

TEST(Polynomial, EqualIntegersHaveOneForm) {
  EXPECT_EQ((n + d) * (n - d), n * n - d * d);
  EXPECT_TRUE((n * d - d * n).isZero());
  EXPECT_EQ((n * d + d).atoms(), (std::vector{'d', 'n'}));
}

TEST(Polynomial, IsConstantOnlyWithoutAtoms) {
  EXPECT_EQ((n + P(4) - n).constant(), 4);
  EXPECT_EQ((n - n).constant(), 0);
  EXPECT_EQ(n.constant(), std::nullopt);
  EXPECT_EQ((n + P(4)).constant(), std::nullopt);
  EXPECT_EQ((n + P(4)).constantPart(), 4);
}

TEST(Polynomial, CoefficientsWrap) {
  EXPECT_EQ((P(INT64_MAX) + P(1)).constant(), INT64_MIN);
  EXPECT_TRUE((n * P(INT64_MIN) * P(2)).isZero());
}

TEST(Polynomial, DividesByOnePositiveMonomial) {
  P whole = P(6) * n * d + P(3) * d + n;
  EXPECT_EQ(whole.divide(P(2) * d), std::pair(P(3) * n, P(3) * d + n));
  for (const P &divisor : {-d, P(0)})
    EXPECT_EQ(whole.divide(divisor), std::pair(P(0), whole));
}

TEST(Polynomial, DividesByASum) {
  EXPECT_EQ(((n + d) * d).divide(n + d), std::pair(d, P(0)));
  EXPECT_EQ(((n - P(2)) * (d - P(2)) + P(1)).divide(d - P(2)), std::pair(n - P(2), P(1)));
}

} // namespace
} // namespace tilec
