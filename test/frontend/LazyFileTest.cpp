//===- LazyFileTest.cpp - Items that are parsed when first looked up ------===//
#include "frontend/syntax/LazyFile.h"

#include "frontend/Imports.h"

#include <gtest/gtest.h>

extern const unsigned char tilePrelude[];
extern const unsigned long tilePreludeSize;

namespace tilec::frontend {
namespace {

TEST(LazyFile, HasThePreludeAsTheParserSeesIt) {
  std::string_view text(reinterpret_cast<const char *>(tilePrelude), tilePreludeSize);
  File whole, found;
  parseWithImports(whole, text, "prelude.tile", {});
  LazyFile lazy(text, "prelude.tile");
  ASSERT_EQ(lazy.positions, whole.positions);
  for (const Item &wanted : whole.items) {
    const Item *item = lazy.find(wanted.name);
    EXPECT_EQ(item, lazy.find(wanted.name));
    EXPECT_EQ(item->place.line, wanted.place.line);
    found.add(*item);
  }
  EXPECT_EQ(dump(found), dump(whole));
}

TEST(LazyFile, ReportsAMistakeOnlyInWhatIsLookedUp) {
  LazyFile lazy("const A = 1\n@grid(1)\nkernel k():\n    1 +\n", "a.tile");
  EXPECT_EQ(lazy.find("A")->kind, Item::Kind::Const);
  EXPECT_EQ(lazy.find("B"), nullptr);
  try {
    lazy.find("k");
    FAIL();
  } catch (const Diagnostics &found) {
    EXPECT_EQ(found.at(0).place.line, 4);
  }
}

TEST(LazyFile, RefusesANameThatIsTaken) {
  EXPECT_THROW(LazyFile("const A = 1\ndef A(): pass\n", "a.tile"), Diagnostic);
}

} // namespace
} // namespace tilec::frontend
