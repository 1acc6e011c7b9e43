//===- ManifestTest.cpp - Writing and reading modules ---------------------===//
#include "test/runtime/core/Plans.h"

#include <cmath>
#include <sstream>

namespace tilec::test {
namespace {

Module sample() {
  Kernel fast{
      "fast",
      {{{1, true, true}, {1, true, false}, {}}, true, true},
      {{Parameter::Kind::TensorMap, 1, 0, {1, 0}, {8, 4}, 32}, {Parameter::Kind::Stride, 0, 1}},
      128,
      1024,
      1};
  Kernel general{"general", {}, {{Parameter::Kind::Scalar, 2}, {Parameter::Kind::Dimension}}, 32};
  Entry entry{scale(), {{"bias", None()}, {"LIMIT", -HUGE_VAL}}, {fast, general}};
  entry.signature.grid.push_back(Expr::cast(ElementType::U8, Expr::real(HUGE_VAL)));
  SourceFile source{"a\nb.tile", "# \u00e9 */ \\\n// End of the Tile manifest\n.entry x\r\n"};
  return {{"sm_90a", {{"warps", 8}}, true, true, {entry}, {source}},
          ".version 8.0\n",
          {{"fast", "fast code\n"}, {"general", "general code\n"}}};
}

std::string replaced(std::string text, const std::string &from, const std::string &to) {
  return text.replace(text.find(from), from.size(), to);
}

Expected<Module> readModule(std::string_view text) {
  Expected<std::vector<Module>> modules = readModules(text);
  TILE_TRY(modules);
  return modules->at(0);
}

TEST(Manifest, HoldsSeveralTargetsInFormat3) {
  Module other = sample();
  other.manifest.arch = "sm_80";
  other.texts["fast"] = "other code\n";
  std::string file = joinModules(std::vector{writeModule(sample()), writeModule(other)});
  EXPECT_TRUE(file.starts_with("// Tile module, format 3\n"));
  Expected<std::vector<Module>> read = readModules(file);
  ASSERT_TRUE(read) << messageOf(read);
  ASSERT_EQ(read->size(), 2);
  EXPECT_EQ(read->at(1).manifest.arch, "sm_80");
  auto lineOf = [](const std::string &text) {
    return std::ranges::count(text.substr(0, text.find("other code")), '\n');
  };
  EXPECT_EQ(lineOf(read->at(1).ptxOf(other.manifest.entries[0].variants[0])), lineOf(file));

  other.manifest.entries[0].signature.arguments[0].mode = Mode::InOut;
  file = joinModules(std::vector{writeModule(sample()), writeModule(other)});
  EXPECT_THAT(messageOf(readModules(file)), HasSubstr("its targets have different entries"));
  EXPECT_FALSE(readModules("// Tile module, format 3\n"));
}

TEST(Manifest, IsCompressedInFormat5) {
  // The stream ends on each of the three bytes of a group.
  for (std::string code = "code\n"; code.size() < 40; code.insert(0, 1, char('A' + code.size()))) {
    Module module = sample();
    module.texts["fast"] = code;
    std::string plain = writeModule(module), file = compressModule(plain);
    EXPECT_TRUE(file.starts_with("// Tile module, format 5\n"));
    EXPECT_LT(file.size(), plain.size());
    Expected<Module> read = readModule(file);
    ASSERT_TRUE(read) << messageOf(read);
    EXPECT_EQ(read->texts, readModule(plain)->texts);
    EXPECT_EQ(toJson(read->manifest), toJson(module.manifest));
  }
}

TEST(Manifest, RefusesDamagedCompression) {
  std::string plain = writeModule(sample()), file = compressModule(plain), changed = file;
  changed[100] = changed[100] == 'A' ? 'B' : 'A';
  std::string length = std::to_string(plain.size());
  for (const std::string &each :
       {changed, file.substr(0, file.size() - 9), replaced(file, length, "99"),
        replaced(file, length, length + "0"), replaced(file, length, "99999999999")})
    EXPECT_THAT(messageOf(readModule(each)), HasSubstr("it cannot be decompressed"));
  EXPECT_THAT(messageOf(readModule(compressModule(file))), HasSubstr("is damaged"));
}

TEST(Manifest, IsReadBackAsItWasWritten) {
  Module written = sample();
  Expected<Module> read = readModule(writeModule(written));
  ASSERT_TRUE(read) << messageOf(read);
  const Entry &before = written.manifest.entries[0], &after = read->manifest.entries.at(0);
  EXPECT_EQ(after.signature, before.signature);
  EXPECT_EQ(after.definitions, before.definitions);
  EXPECT_EQ(after.variants.at(0).facts, before.variants[0].facts);
  EXPECT_EQ(after.variants.at(0).parameters, before.variants[0].parameters);
  EXPECT_EQ(read->manifest.sources.at(0).text, written.manifest.sources[0].text);
  EXPECT_EQ(toJson(read->manifest), toJson(written.manifest));
}

TEST(Manifest, NamesEveryOperation) {
  Manifest manifest = sample().manifest;
  for (int op = int(Op::Negate); op <= int(Op::Select); ++op) {
    Expr &expr = manifest.entries[0].signature.grid[0];
    expr = Expr::apply(Op(op), std::vector(arityOf(Op(op)), Expr::constant(1)));
    EXPECT_EQ(fromJson(toJson(manifest))->entries[0].signature.grid[0], expr);
  }
}

TEST(Manifest, KeepsTheUsersTextInsideAsciiComments) {
  std::istringstream file(writeModule(sample()));
  std::vector<std::string> code;
  for (std::string line; std::getline(file, line);) {
    EXPECT_TRUE(std::ranges::all_of(line, [](char each) { return each >= ' '; })) << line;
    if (!line.empty() && !line.starts_with("//"))
      code.push_back(line);
  }
  EXPECT_THAT(code, ElementsAre(".version 8.0", "fast code", "general code"));
}

TEST(Manifest, GivesADriverOneEditedVariantAtItsOwnLines) {
  std::string file = replaced(writeModule(sample()), "fast code\n", "other\r\ncode\r\n");
  Expected<Module> module = readModule(file);
  ASSERT_TRUE(module);
  const std::vector<Kernel> &variants = module->manifest.entries[0].variants;
  EXPECT_THAT(module->ptxOf(variants[0]), HasSubstr("other\ncode\n"));
  std::string ptx = module->ptxOf(variants[1]);
  EXPECT_THAT(ptx, testing::Not(HasSubstr("other")));
  auto lineOf = [](const std::string &text, const char *part) {
    return std::ranges::count(text.substr(0, text.find(part)), '\n');
  };
  EXPECT_EQ(lineOf(ptx, ".version"), lineOf(file, ".version"));
  EXPECT_EQ(lineOf(ptx, "general code"), lineOf(file, "general code"));
}

TEST(Manifest, SaysWhatIsWrongWithAModule) {
  std::string file = writeModule(sample());
  auto problem = [&](const std::string &from, const std::string &to) {
    return messageOf(readModule(replaced(file, from, to)));
  };
  EXPECT_THAT(problem("format 1", "format 6"),
              HasSubstr("has format 6, but this release of Tile reads formats up to 5"));
  EXPECT_THAT(problem("format 1", "format x"), HasSubstr("no format number"));
  EXPECT_THAT(problem("// Tile module", "// NVIDIA"), HasSubstr("not a module that `tilec` wrote"));
  EXPECT_THAT(problem("\"cdiv\"", "\"ceil\""), HasSubstr("unexpected \"ceil\""));
  EXPECT_THAT(problem("[\"dimension\",0]", "[\"dimension\",1]"),
              HasSubstr("contradicts itself about `scale`"));
  EXPECT_THAT(problem("\"axes\":[1,0]", "\"axes\":[2,0]"), HasSubstr("contradicts itself"));
  EXPECT_THAT(problem("\"axes\":[1,0]", "\"axes\":" + std::string(5000, '[')),
              HasSubstr("too much nesting"));
  EXPECT_THAT(problem("// Tile variant general", ""), HasSubstr("lacks the code of `general`"));
  EXPECT_EQ(problem("\"arch\"", "\"later\": [1], \"arch\""), "no error");
}

Module withFunc() {
  Module module = sample();
  module.manifest.entries.push_back(chain());
  module.texts.insert({{"copy", "1\n"}, {"short", "2\n"}, {"long", "3\n"}});
  return module;
}

TEST(Manifest, NeedsFormat4ForAKernelWithNoGeneralVariant) {
  Module module = withFunc();
  module.manifest.entries[1].kernels[Short].variants[0].facts.narrow = true;
  EXPECT_TRUE(writeModule(module).starts_with("// Tile module, format 4\n"));
}

TEST(Manifest, HoldsAPlanInFormat2) {
  Module written = withFunc();
  Entry &before = written.manifest.entries[1];
  Launch &launch = before.plan.steps[1][0].launches[0];
  launch.dimensions = {rows, columns};
  std::get<View>(launch.operands[0]).axes[0].step = columns;
  before.kernels.push_back({scale(), before.kernels[0].variants});
  for (const manifest::Operand &by : {manifest::Operand(), manifest::Operand(zero)})
    before.plan.steps.push_back(only({3, {whole(X), whole(A), by}}));

  std::string file = writeModule(written);
  EXPECT_TRUE(file.starts_with("// Tile module, format 2\n"));
  Expected<Module> read = readModule(file);
  ASSERT_TRUE(read) << messageOf(read);
  const Entry &after = read->manifest.entries.at(1);
  EXPECT_EQ(after.signature, before.signature);
  EXPECT_EQ(after.plan, before.plan);
  EXPECT_EQ(after.kernels.at(2).signature, before.kernels[2].signature);
  EXPECT_THAT(messageOf(readModule(replaced(file, "// Tile variant long", ""))),
              HasSubstr("lacks the code of `long`"));
}

TEST(Manifest, RefusesAPlanThatContradictsItself) {
  Manifest manifest = withFunc().manifest;
  ASSERT_TRUE(fromJson(toJson(manifest)));
  static const Expr unknown = Expr::dimension(2);
  static auto launch = [](Entry &e) -> Launch & { return e.plan.steps[1][0].launches[0]; };
  static auto source = [](Entry &e) -> View & { return std::get<View>(launch(e).operands[0]); };
  std::vector<void (*)(Entry &)> faults{
      [](Entry &e) { e.signature.grid = {rows}; },
      [](Entry &e) { e.variants = e.kernels[0].variants; },
      [](Entry &e) { e.kernels[0].variants.clear(); },
      [](Entry &e) { e.kernels[0].signature.grid.clear(); },
      [](Entry &e) { e.kernels[0].variants[0].parameters = {{Parameter::Kind::Pointer, 2}}; },
      [](Entry &e) { e.plan.temporaries[0].shape[0] = unknown; },
      [](Entry &e) { e.plan.temporaries[0].type = ElementType::F64; },
      [](Entry &e) { e.plan.snapshots[0].argument = At; },
      [](Entry &e) { e.plan.snapshots[0].argument = A; },
      [](Entry &e) { e.plan.snapshots[0].temporary = Result; },
      [](Entry &e) { e.plan.snapshots[0].temporary = Saved + 1; },
      [](Entry &e) { e.plan.snapshots[0].step[0].launches[0].kernel = -1; },
      [](Entry &e) { e.plan.steps[0].clear(); },
      [](Entry &e) { e.plan.steps[0][0].cost = unknown; },
      [](Entry &e) { launch(e).kernel = 3; },
      [](Entry &e) { launch(e).operands.pop_back(); },
      [](Entry &e) { launch(e).operands[0] = zero; },
      [](Entry &e) { launch(e).operands[0] = None(); },
      [](Entry &e) { launch(e).operands[1] = whole(X); },
      [](Entry &e) { launch(e).dimensions = {rows}; },
      [](Entry &e) { launch(e).dimensions = {rows, unknown}; },
      [](Entry &e) { source(e).tensor = At; },
      [](Entry &e) { source(e).tensor = Saved + 1; },
      [](Entry &e) { source(e).start.pop_back(); },
      [](Entry &e) { source(e).start[0] = unknown; },
      [](Entry &e) { source(e).axes.pop_back(); },
      [](Entry &e) { source(e).axes[0].along = 2; },
      [](Entry &e) { source(e).axes[0].extent = unknown; },
      [](Entry &e) { source(e).axes[0].step = Expr::argument(3); }};
  for (std::size_t i = 0; i < faults.size(); ++i) {
    faults[i](manifest.entries[1] = chain());
    EXPECT_THAT(messageOf(fromJson(toJson(manifest))),
                HasSubstr("contradicts itself about `chain`"))
        << "fault " << i;
  }
}

TEST(Manifest, RefusesAFileThatIsCutAnywhereBeforeItsLastVariant) {
  std::string file = writeModule(sample());
  for (std::size_t size = 0; size <= file.find("// Tile variant general"); ++size)
    ASSERT_FALSE(readModule(file.substr(0, size))) << size;
}

} // namespace
} // namespace tilec::test
