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

TEST_F(Frontend, DescribesAFuncsResultsAndLaunches) {
  program = Program::parse(R"(@grid(1)
kernel k[T = f32](x: T[N], y: out T[N], by: T):
    y[0] = x[0] * by

func f[T = f16](result0: T[N], y: inout T[3, N], n: i32) -> (T[N - 1], f32):
    k(result0, y[n, :], n)
    k(y[0, :], y[0, :], 2)
    k(result0, y[1, :], sum(y))
    return result0[1:], 0
)",
                           "k.tile");
  ASSERT_TRUE(program);
  const std::vector<ArgumentOutline> &outlined = program->entries().at(1).arguments;
  ASSERT_EQ(outlined.size(), 5U);
  EXPECT_EQ(outlined[3].name, "result0_");
  EXPECT_EQ(outlined[3].typeParameter, "T");
  EXPECT_TRUE(outlined[4].isResult && outlined[4].isTensor);

  Expected<Instance> instance = program->instantiate(context, "f", {});
  ASSERT_TRUE(instance);
  EXPECT_TRUE(instance->signature.grid.empty());
  EXPECT_EQ(instance->signature.arguments.at(3).mode, manifest::Mode::Out);
  ASSERT_TRUE(instance->func());
  EXPECT_EQ(tile::signatureOf(instance->func()), instance->signature);
  auto launches = llvm::to_vector(instance->func().getOps<tile::LaunchOp>());
  ASSERT_EQ(launches.size(), 3U);
  auto view = [&](int launch, int operand) {
    return std::get<manifest::View>(tile::launchOf(launches[launch]).operands.at(operand));
  };
  EXPECT_EQ(view(0, 0).tensor, 0); // A read-only argument needs no copy.
  EXPECT_EQ(view(0, 1).start.at(0), manifest::Expr::argument(2));
  EXPECT_EQ(view(1, 0), view(1, 1));
  EXPECT_EQ(view(2, 2).tensor, 5); // The first temporary.
  EXPECT_TRUE(view(2, 2).axes.empty());
  // Only the scalar that the device computes needs another instance of the kernel.
  auto kernels = llvm::to_vector(instance->module->getOps<tile::KernelOp>());
  ASSERT_EQ(kernels.size(), 2U);
  EXPECT_TRUE(launches[1].getKernel() == kernels[0].getSymName());
  EXPECT_TRUE(tile::signatureOf(kernels[1]).arguments.at(2).isTensor);
  EXPECT_EQ(tile::signatureOf(kernels[1]).arguments[2].type, manifest::ElementType::F16);
}

/// What parsing `main.tile` among `files` gives: its entries' names, or else its error.
std::string entriesOf(const std::map<std::string, std::string> &files) {
  auto read = [&](const std::string &, const std::string &path) -> Expected<ImportedFile> {
    return ImportedFile{path, files.at(path)};
  };
  Expected<Program> program = Program::parse(files.at("main.tile"), "main.tile", read);
  if (!program)
    return program.error().message.substr(0, program.error().message.find('\n'));
  std::string names;
  for (const EntryOutline &entry : program->entries())
    names += entry.name;
  return names;
}

TEST(Imports, CountAFileOnce) {
  EXPECT_EQ(entriesOf({{"main.tile", "import 'a'\nimport 'b'\nkernel m(): pass"},
                       {"a", "import 'c'"},
                       {"b", "\xef\xbb\xbfimport 'c'\r\nkernel b(): pass"},
                       {"c", "kernel c(): pass"}}),
            "cbm");
}

TEST(Imports, NameCyclesAndClashes) {
  EXPECT_EQ(entriesOf({{"main.tile", "import 'a'"}, {"a", "import 'b'"}, {"b", "import 'a'"}}),
            "b:1:1: error: imports may not form a cycle: a imports b imports a [import]");
  EXPECT_EQ(entriesOf({{"main.tile", "const C = 1\nimport 'a'"}, {"a", "const C = 2"}}),
            "a:1:7: error: `C` is declared twice [duplicate]");
}

TEST(Imports, LeaveALaunchAssertionOnALineOfTheMainFile) {
  auto read = [](const std::string &, const std::string &path) -> Expected<ImportedFile> {
    return ImportedFile{path, "def check(n): assert n > 0"};
  };
  Expected<Program> program =
      Program::parse("import 'a'\n@grid(1)\nkernel k(n: int): check(n)", "k.tile", read);
  ASSERT_TRUE(program);
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  Expected<Instance> instance = program->instantiate(context, "k", {});
  ASSERT_TRUE(instance);
  EXPECT_EQ(instance->signature.assertions.at(0).line, 3);
}

TEST(Imports, AreLimited) {
  std::map<std::string, std::string> files = {{"main.tile", "import '1'"}};
  for (int i = 1; i <= 101; ++i)
    files[std::to_string(i)] = "import '" + std::to_string(i + 1) + "'";
  EXPECT_EQ(entriesOf(files),
            "100:1:1: error: this passes the limit on imports, which is 100 files [limit]");
}

} // namespace
} // namespace tilec::frontend
