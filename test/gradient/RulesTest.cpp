//===- RulesTest.cpp - Every op has a rule for its gradient ---------------===//
#include "frontend/builtins/Builtin.h"
#include "gradient/Differentiate.h"

#include <gtest/gtest.h>

namespace tilec::gradient {
namespace {

TEST(Rules, CoverTheDialect) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<tile::TileDialect>();
  int count = 0;
  for (mlir::RegisteredOperationName op : context.getRegisteredOperations())
    if (op.getDialectNamespace() == "tile") {
      EXPECT_TRUE(hasRule(op.getStringRef())) << op.getStringRef().str();
      ++count;
    }
  EXPECT_GT(count, 20);
}

/// An op of `arith` or `math` reaches a func only through a built-in or an operator.
TEST(Rules, CoverEveryBuiltInAndOperator) {
  std::vector<std::string> formulas = {"-x"};
  for (const std::string &name : frontend::builtinNames())
    for (const char *arguments : {"(x)", "(x, x)", "(x, x, x)"})
      formulas.push_back(name + arguments);
  for (const char *op : {"+", "-", "*", "/", "//", "%", "**", "@"})
    formulas.push_back(std::string("x ") + op + " x");
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  int differentiated = 0;
  for (const std::string &formula : formulas) {
    auto program = frontend::Program::parse(
        "func f(x: f32[N, N]) -> f32[N, N]:\n    return grad(sum(" + formula + "), x)\n", "f.tile");
    ASSERT_TRUE(program);
    Expected<frontend::Instance> instance = program->instantiate(context, "f", {});
    EXPECT_TRUE(instance || instance.error().code == ErrorCode::Program) << formula;
    differentiated += bool(instance);
  }
  EXPECT_GT(differentiated, 50);
}

} // namespace
} // namespace tilec::gradient
