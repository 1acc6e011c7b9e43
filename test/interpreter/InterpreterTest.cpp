//===- InterpreterTest.cpp - What no .tile file can ask of it -------------===//
#include "interpreter/Interpreter.h"

#include "dialects/tile/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

namespace tilec::interpreter {
namespace {

/// The message with which a kernel of one program fails; empty if it does not.
std::string runKernel(const std::string &text, const std::vector<Argument> &arguments) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<tile::TileDialect, mlir::func::FuncDialect>();
  auto module = mlir::parseSourceString<mlir::ModuleOp>(text, &context, "k.mlir");
  if (!module)
    return "does not parse";
  Status status = run(*module, arguments, {}, std::vector<int64_t>{1});
  return status ? "" : status.error().message;
}

TEST(Interpreter, FollowsWindowsAndStrides) {
  // y[1 + j, i] = x[i - 1, 1 + j] for i < 3 and j < 3, where `x` is 2 x 3 and `y` is 3 x 3.
  const char *text = R"(
    func.func @k(%x: !tile.pointer, %y: !tile.pointer, %row: i64, %fill: i16) {
      %c0 = arith.constant 0 : i64
      %c1 = arith.constant 1 : i64
      %c2 = arith.constant 2 : i64
      %c3 = arith.constant 3 : i64
      %from = tile.view %x[%c2, %c3] : !tile.view<i16, 2>
      %to = tile.view %y[%c3, %c3] : !tile.view<i16, 2>
      %other = tile.splat %fill : tensor<3x3xi16>
      %t = tile.load %from[%row, %c1] window [0, 1] other %other
          : !tile.view<i16, 2>[i64, i64] other tensor<3x3xi16> -> tensor<3x3xi16>
      tile.store %t, %to[%c1, %c0] window [1, 0] : tensor<3x3xi16>, !tile.view<i16, 2>[i64, i64]
      return
    })";
  std::vector<int16_t> x = {1, 2, 3, 4, 5, 6}, y(10, 0);
  Argument reversed{.data = &x[4], .strides = {1, -2}}; // [[5, 3, 1], [6, 4, 2]]
  Argument rows{.data = y.data(), .strides = {3, 1}};
  EXPECT_EQ(runKernel(text, {reversed, rows, {~0ULL}, {0xfff7}}), "");
  EXPECT_EQ(y, (std::vector<int16_t>{0, 0, 0, -9, 3, 4, -9, 1, 2, 0}));

  Argument repeated{.data = x.data(), .strides = {0, 1}};
  EXPECT_EQ(runKernel(text, {repeated, rows, {0}, {0}}), "");
  EXPECT_EQ(y, (std::vector<int16_t>{0, 0, 0, 2, 2, 0, 3, 3, 0, 0}));
}

TEST(Interpreter, ReportsWhatIsUndefined) {
  auto apply = [](const std::string &op, uint64_t a, uint64_t b) {
    return runKernel("func.func @k(%a: i32, %b: i32, %f: f32) {\n%r = " + op + "\nreturn }",
                     {{a}, {b}, {a}});
  };
  const std::string divide = "arith.floordivsi %a, %b : i32";
  const std::string trap = "`arith.floordivsi` divides by zero, or overflows, at k.mlir:2";
  EXPECT_EQ(apply(divide, 0x80000000, 1), "");
  EXPECT_EQ(apply(divide, 1, 0), trap);
  EXPECT_EQ(apply(divide, 0x80000000, 0xffffffff), trap);
  EXPECT_EQ(apply("arith.shli %a, %b : i32", 1, 32),
            "`arith.shli` shifts by its width or more, at k.mlir:2");
  EXPECT_EQ(apply("arith.fptosi %f : f32 to i32", 0x4f000000, 0),
            "`arith.fptosi` converts a value that does not fit, at k.mlir:2");
  EXPECT_EQ(apply("arith.maxnumf %f, %f : f32", 0, 0),
            "`arith.maxnumf` is not an op that the interpreter knows, at k.mlir:2");
  EXPECT_EQ(runKernel("func.func @k(%a: i32) { return }", {}),
            "`func.func` does not match the launch, at k.mlir:1");
}

} // namespace
} // namespace tilec::interpreter
