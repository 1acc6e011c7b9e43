//===- Parse.cpp - Runs the generated parser, and words its errors --------===//
#include "frontend/syntax/Parse.h"

#include "frontend/syntax/Advice.h"
#include "frontend/syntax/AstBuilder.h"
#include "frontend/syntax/Layout.h"
#include "frontend/syntax/TileLexer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

using namespace antlr4;

namespace tilec::frontend {
namespace {

/// One that is not ASCII may be invisible, or look like one that is, so its number is given too.
std::string spellCharacter(llvm::StringRef text) {
  llvm::UTF32 code = 0;
  const llvm::UTF8 *begin = text.bytes_begin();
  llvm::convertUTF8Sequence(&begin, text.bytes_end(), &code, llvm::strictConversion);
  if (code < 0x80 && llvm::isPrint(text[0]))
    return quote(text);
  return quote(text) + " (U+" + llvm::utohexstr(code, false, code > 0xffff ? 0 : 4) +
         "); only comments and strings may hold it";
}

/// Where the first item after `place` starts, or else the end of the file.
size_t nextItem(CommonTokenStream &tokens, Place place) {
  tokens.fill();
  size_t index = 1;
  for (; index + 1 < tokens.size(); ++index) {
    Token &token = *tokens.get(index);
    size_t before = tokens.get(index - 1)->getType();
    if (int(token.getLine()) > place.line && token.getCharPositionInLine() == 0 &&
        token.getType() != TileParser::DEDENT &&
        (before == TileParser::NEWLINE || before == TileParser::DEDENT) &&
        llvm::is_contained({"@", "kernel", "func", "def", "const", "import"}, token.getText()))
      break;
  }
  return index;
}

/// ANTLR's library destroys its globals at exit, when another thread may still be parsing. These
/// replace them or keep them alive, since libtile destroys none of its own.
struct {
  CommonTokenFactory factory;
#ifndef ANTLRCPP_VERSION // Debian's 4.9. The packages have a later one, which is linked in.
  std::array<std::shared_ptr<const void>, 3> shared{
      atn::ATNSimulator::ERROR, atn::PredictionContext::EMPTY, atn::SemanticContext::NONE};
#endif
} lasting;

/// Stops at the first error, and before the stack runs out.
class StrictParser : public TileParser {
public:
  StrictParser(TokenStream &tokens, const Source &source) : TileParser(&tokens), source(source) {
    setErrorHandler(std::make_shared<Strategy>());
    getInterpreter<atn::ParserATNSimulator>()->setPredictionMode(atn::PredictionMode::SLL);
  }

  void enterRule(ParserRuleContext *context, size_t state, size_t rule) override {
    // Every cycle in the grammar passes through here or through the function below.
    checkDepth();
    TileParser::enterRule(context, state, rule);
  }

  using TileParser::enterRecursionRule;
  void enterRecursionRule(ParserRuleContext *context, size_t state, size_t rule,
                          int precedence) override {
    checkDepth();
    TileParser::enterRecursionRule(context, state, rule, precedence);
  }

private:
  struct Strategy : DefaultErrorStrategy {
    void reportError(Parser *parser, const RecognitionException &error) override {
      static_cast<StrictParser *>(parser)->reject(*error.getOffendingToken());
    }
    Token *recoverInline(Parser *parser) override {
      static_cast<StrictParser *>(parser)->reject(*parser->getCurrentToken());
    }
    void sync(Parser *) override {}
  };

  void checkDepth() {
    if (getContext() && getContext()->depth() > 3 * maxNesting)
      failNesting(placeOf(*getCurrentToken(), source));
  }

  [[noreturn]] void reject(Token &token) {
    Place place = placeOf(token, source);
    misc::IntervalSet expected;
    if (&token == getCurrentToken())
      expected = getExpectedTokens();
    if (token.getType() == INDENT)
      fail(Mistake::Indentation, place, "this line is indented, but no block starts here");
    if (expected.contains(size_t{INDENT}))
      fail(Mistake::Indentation, place, "expected an indented block");

    if (token.getType() == STRAY)
      fail(Mistake::Syntax, place, "unexpected character " + spellCharacter(token.getText()));

    std::string wanted;
    if (getContext()->getRuleIndex() == RuleFile || getContext()->getRuleIndex() == RuleItem)
      wanted = getContext()->start == &token || getContext()->getRuleIndex() == RuleFile
                   ? "`kernel`, `func`, `def`, `const` or `import`"
                   : "";
    if (getContext()->getRuleIndex() == RuleName)
      wanted = "a name";
    else if (expected.contains(size_t{FLOAT}))
      wanted = "a value";
    else if (wanted.empty() && expected.size() == 1)
      wanted = describe(expected.getSingleElement(), "");
    std::string found = describe(token.getType(), token.getText());
    fail(Mistake::Syntax, place,
         wanted.empty() ? "did not expect " + found : "expected " + wanted + ", not " + found);
  }

  std::string describe(size_t type, const std::string &text) {
    if (type == NEWLINE)
      return "the end of the line";
    if (type == DEDENT)
      return "the end of the block";
    if (type == Token::EOF)
      return "the end of the file";
    if (type == STRING)
      return "a string";
    std::string literal(getVocabulary().getLiteralName(type));
    return quote(text.empty() ? llvm::StringRef(literal).trim('\'').str() : text);
  }

  const Source &source;
};

void checkEncoding(const Source &source) {
  const auto *begin = reinterpret_cast<const llvm::UTF8 *>(source.text.data()), *stop = begin;
  if (llvm::isLegalUTF8String(&stop, begin + source.text.size()))
    return;
  llvm::StringRef valid(source.text.data(), stop - begin);
  llvm::StringRef line = valid.substr(valid.rfind('\n') + 1);
  int column = llvm::count_if(line, [](char byte) { return (byte & 0xc0) != 0x80; });
  fail(Mistake::Encoding, {&source, int(valid.count('\n')) + 1, column + 1},
       "the file is not UTF-8; save it in that encoding");
}

} // namespace

std::shared_ptr<const Source> makeSource(std::string_view text, std::string_view name) {
  if (text.starts_with("\xef\xbb\xbf"))
    text.remove_prefix(3);
  Source source{std::string(name)};
  for (size_t i = 0; i < text.size(); ++i)
    if (text.substr(i, 2) != "\r\n")
      source.text += text[i] == '\r' ? '\n' : text[i];
  return std::make_shared<const Source>(std::move(source));
}

void failNesting(Place place) {
  fail(Mistake::Limit, place,
       "this passes the limit on nesting, which is " + std::to_string(maxNesting) +
           " operators, calls and `elif`s deep; split it into several statements");
}

std::vector<Item> parse(const Source &source, size_t &tokensSeen) {
  checkEncoding(source);
  return parsePart(source, source.text, 1, tokensSeen);
}

std::vector<Item> parsePart(const Source &source, std::string_view text, int firstLine,
                            size_t &tokensSeen) {
  // Generated parsers share their prediction caches, which this runtime does not fully guard.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);

  ANTLRInputStream input(text.data(), text.size());
  TileLexer lexer(&input);
  lexer.setLine(firstLine);
  lexer.setTokenFactory(&lasting.factory);
  lexer.removeErrorListeners();
  ListTokenSource list(layOut(lexer, source, tokensSeen));
  CommonTokenStream tokens(&list);
  for (Diagnostics found;;) {
    try {
      size_t start = found.empty() ? 0 : nextItem(tokens, found.back().place);
      StrictParser parser(tokens, source);
      parser.removeErrorListeners();
      tokens.seek(start);
      std::vector<Item> items = buildItems(*parser.file(), source);
      if (found.empty())
        return items;
    } catch (Diagnostic &mistake) {
      if (mistake.kind == Mistake::Syntax)
        mistake.message += adviceForLine(lineAt(mistake.place));
      size_t before = found.size();
      record(found, mistake);
      if (mistake.kind != Mistake::Limit && found.size() > before)
        continue;
    }
    throw std::move(found);
  }
}

} // namespace tilec::frontend
