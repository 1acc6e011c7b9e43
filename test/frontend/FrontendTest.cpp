//===- FrontendTest.cpp - What the frontend gives beside its IR's text ----===//
#include "frontend/Frontend.h"

#include <gtest/gtest.h>

namespace tilec::frontend {
namespace {

constexpr std::string_view source = R"(def twice(v):
    return v + sigmoid(v)

@hint(warps = B // 8)
@grid(cdiv(N, B))
kernel k[T = f16, B = 32](x: T[N, B], y: out f32[N - 1], bias: T[G] = None):
    y[0] = twice(f32(x[0, 0]))
)";

class Frontend : public testing::Test {
protected:
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  Expected<Program> program = Program::parse(source, "k.tile");
};

TEST_F(Frontend, OutlinesWhereParametersComeFrom) {
  ASSERT_TRUE(program);
  const EntryOutline &entry = program->entries().at(0);
  EXPECT_EQ(entry.dimensions, (std::vector<std::string>{"N", "G"}));
  EXPECT_EQ(entry.arguments[0].typeParameter, "T");
  EXPECT_EQ(entry.arguments[0].axisParameters, (std::vector<std::string>{"", "B"}));
  EXPECT_EQ(entry.arguments[1].typeParameter, "");
  EXPECT_TRUE(entry.takes("bias"));
  EXPECT_FALSE(entry.takes("x"));
}

TEST_F(Frontend, ComputesHintsAndTheGridFromDefinitions) {
  ASSERT_TRUE(program);
  Expected<Instance> instance = program->instantiate(context, "k", {{"B", int64_t{64}}});
  ASSERT_TRUE(instance);
  EXPECT_EQ(instance->hints, (std::map<std::string, int>{{"warps", 8}}));
  EXPECT_EQ(evaluateInteger(instance->signature.grid.at(0), std::vector<int64_t>{129, 0}, {}), 3);
  EXPECT_EQ(instance->signature.arguments[1].shape[0].text, "N - 1");

  EXPECT_EQ(program->instantiate(context, "j", {}).error().message, "k.tile has no entry `j`");
  EXPECT_EQ(program->instantiate(context, "k", {{"C", true}}).error().message,
            "`k` has no parameter, dimension or optional tensor named `C`");
}

TEST_F(Frontend, LocatesInlinedOpsInTheUsersFile) {
  ASSERT_TRUE(program);
  Expected<Instance> instance = program->instantiate(context, "k", {});
  ASSERT_TRUE(instance);
  auto at = [&](unsigned line, unsigned column) {
    return mlir::FileLineColLoc::get(&context, "k.tile", line, column);
  };
  std::map<std::string, mlir::LocationAttr> last;
  instance->module->walk(
      [&](mlir::Operation *op) { last[op->getName().getStringRef().str()] = op->getLoc(); });
  EXPECT_TRUE(last["tile.store"] == at(7, 5));
  EXPECT_TRUE(last["arith.addf"] == mlir::CallSiteLoc::get(at(2, 14), at(7, 12)));
  EXPECT_TRUE(last["math.exp"] == mlir::CallSiteLoc::get(at(2, 16), at(7, 12)));
}

} // namespace
} // namespace tilec::frontend
