//===- AstBuilder.cpp - From ANTLR's parse tree to ours -------------------===//
#include "frontend/syntax/AstBuilder.h"

#include "frontend/syntax/Layout.h"
#include "frontend/syntax/Parse.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/Unicode.h"

using antlr4::Token;

namespace tilec::frontend {
namespace {

using P = TileParser;
using enum Expr::Kind;

/// Takes one of Python's escapes, less its backslash, from the front of `text`. Gives its code
/// point, or 0 if there is none.
char32_t takeEscape(llvm::StringRef &text) {
  if (size_t at = llvm::StringRef("abfnrtv\\'\"").find(text[0]); at != text.npos) {
    text = text.drop_front();
    return "\a\b\f\n\r\t\v\\'\""[at];
  }
  if (size_t end = text.find('}'); text.starts_with("N{") && end != text.npos)
    return llvm::sys::unicode::nameToCodepointStrict(
               std::exchange(text, text.substr(end + 1)).slice(2, end).upper())
        .value_or(0);
  size_t hexDigits = text.consume_front("x")   ? 2
                     : text.consume_front("u") ? 4
                     : text.consume_front("U") ? 8
                                               : 0;
  llvm::StringRef digits = text.take_front(
      hexDigits ? hexDigits : std::min<size_t>(3, text.find_first_not_of("01234567")));
  text = text.drop_front(digits.size());
  uint32_t code = 0;
  return digits.size() < hexDigits || digits.getAsInteger(hexDigits ? 16 : 8, code) ? 0 : code;
}

std::string unquote(llvm::StringRef text) {
  size_t quotes = text.size() >= 6 && text[0] == text[1] ? 3 : 1;
  text = text.drop_front(quotes).drop_back(quotes);
  std::string plain;
  while (!text.empty()) {
    if (text.consume_front("\\\n"))
      continue;
    llvm::StringRef rest = text.drop_front();
    char encoded[UNI_MAX_UTF8_BYTES_PER_CODE_POINT], *end = encoded;
    if (char32_t code = text[0] == '\\' ? takeEscape(rest) : 0;
        code && llvm::ConvertCodePointToUTF8(code, end)) {
      plain.append(encoded, end);
      text = rest;
    } else {
      plain += text[0];
      text = text.drop_front();
    }
  }
  return plain;
}

class AstBuilder {
public:
  explicit AstBuilder(const Source &source) : source(source) {}

  Item build(P::ItemContext *context) {
    if (auto *entry = dynamic_cast<P::EntryItemContext *>(context)) {
      bool isKernel = entry->keyword->getText() == "kernel";
      Item item = named(isKernel ? Item::Kind::Kernel : Item::Kind::Func, entry->name());
      item.decorators = buildAll(entry->decorator());
      for (P::SettingContext *setting : entry->setting())
        item.parameters.push_back(parameter(setting->name(), nullptr, setting->expr()));
      for (P::ArgumentContext *argument : entry->argument()) {
        item.arguments.push_back(parameter(argument->name(), argument->type(), argument->expr()));
        item.arguments.back().mode = argument->writes ? argument->writes->getText() : "";
      }
      if (entry->results())
        for (P::TypeContext *result : entry->results()->type())
          item.results.push_back(type(result));
      item.body = block(entry->block());
      return item;
    }
    if (auto *helper = dynamic_cast<P::HelperItemContext *>(context)) {
      Item item = named(Item::Kind::Helper, helper->name());
      item.decorators = buildAll(helper->decorator());
      for (P::ParameterContext *each : helper->parameter())
        item.arguments.push_back(parameter(each->name(), each->type(), each->expr()));
      item.body = block(helper->block());
      return item;
    }
    if (auto *constant = dynamic_cast<P::ConstItemContext *>(context)) {
      Item item = named(Item::Kind::Const, constant->setting()->name());
      item.value = build(constant->setting()->expr());
      return item;
    }
    return {Item::Kind::Import, at(context->start),
            unquote(static_cast<P::ImportItemContext *>(context)->STRING()->getText())};
  }

private:
  Place at(Token *token) const { return placeOf(*token, source); }

  /// Counts `levels` more levels of the tree until the result is destroyed.
  llvm::SaveAndRestore<size_t> descend(Token *token, size_t levels = 1) {
    if (depth + levels > maxNesting)
      failNesting(at(token));
    return {depth, depth + levels};
  }

  Item named(Item::Kind kind, P::NameContext *name) {
    return {kind, at(name->start), name->getText()};
  }

  Parameter parameter(P::NameContext *name, P::TypeContext *declared, P::ExprContext *value) {
    return {.name = name->getText(),
            .place = at(name->start),
            .type = declared ? std::optional(type(declared)) : std::nullopt,
            .value = build(value)};
  }

  TypeExpr type(P::TypeContext *context) {
    std::vector<Expr> shape = items(context->exprs());
    if (context->ELLIPSIS())
      shape.insert(shape.begin(), {Expr::Kind::Ellipsis, at(context->ELLIPSIS()->getSymbol())});
    return {build(context->name()), context->bracket != nullptr, std::move(shape)};
  }

  // Statements.

  std::vector<Statement> block(P::BlockContext *context) {
    auto nested = descend(context->start);
    std::vector<Statement> body;
    if (context->line())
      append(context->line(), body);
    for (P::StatementContext *each : context->statement()) {
      if (auto *line = dynamic_cast<P::LineStatementContext *>(each))
        append(line->line(), body);
      else
        body.push_back(compound(each));
    }
    return body;
  }

  void append(P::LineContext *line, std::vector<Statement> &body) {
    for (P::SimpleContext *each : line->simple())
      body.push_back(simple(each));
  }

  Statement compound(P::StatementContext *context) {
    Place place = at(context->start);
    if (auto *loop = dynamic_cast<P::WhileStatementContext *>(context))
      return {Statement::Kind::While, place, "", {build(loop->expr())}, block(loop->block())};
    if (auto *loop = dynamic_cast<P::ForStatementContext *>(context))
      return {Statement::Kind::For,
              place,
              "",
              {build(loop->name()), build(loop->expr())},
              block(loop->block())};

    auto *branch = static_cast<P::IfStatementContext *>(context);
    std::vector<P::ExprContext *> conditions = branch->expr();
    std::vector<P::BlockContext *> blocks = branch->block();
    auto nested = descend(context->start, conditions.size() - 1);
    std::vector<Statement> rest;
    if (blocks.size() > conditions.size())
      rest = block(blocks.back());
    for (size_t i = conditions.size(); i-- > 0;) {
      Statement link{Statement::Kind::If,
                     i ? at(conditions[i]->start) : place,
                     "",
                     {build(conditions[i])},
                     block(blocks[i]),
                     std::exchange(rest, {})};
      rest.push_back(std::move(link));
    }
    return std::move(rest.front());
  }

  Statement simple(P::SimpleContext *context) {
    using enum Statement::Kind;
    Place place = at(context->start);
    if (auto *assign = dynamic_cast<P::AssignSimpleContext *>(context)) {
      std::vector<Expr> exprs = buildAll(assign->exprs());
      if (!assign->update())
        return {exprs.size() == 1 ? Evaluate : Assign, place, "", std::move(exprs)};
      std::string op = assign->update()->getText();
      op.pop_back();
      return {Update, at(assign->update()->start), op, std::move(exprs)};
    }
    if (auto *exit = dynamic_cast<P::ReturnSimpleContext *>(context))
      return {Return, place, "",
              exit->exprs() ? std::vector{build(exit->exprs())} : std::vector<Expr>()};
    if (auto *check = dynamic_cast<P::AssertSimpleContext *>(context))
      return {Assert,
              place,
              check->STRING() ? unquote(check->STRING()->getText()) : "",
              {build(check->expr())}};
    std::string word = context->getText();
    return {word == "pass" ? Pass : word == "break" ? Break : Continue, place};
  }

  // Expressions.

  template <typename Context>
  std::vector<Expr> buildAll(const std::vector<Context *> &contexts, std::vector<Expr> exprs = {}) {
    for (Context *context : contexts)
      exprs.push_back(build(context));
    return exprs;
  }

  std::vector<Expr> items(P::ExprsContext *context) {
    return context ? buildAll(context->expr()) : std::vector<Expr>();
  }

  template <typename... Operands>
  static std::vector<Expr> list(Operands... operands) {
    std::vector<Expr> exprs;
    (exprs.push_back(std::move(operands)), ...);
    return exprs;
  }

  Expr call(Expr callee, P::ActualsContext *actuals) {
    Place place = callee.place;
    std::vector<Expr> operands = list(std::move(callee));
    return {Call, place, "",
            actuals ? buildAll(actuals->actual(), std::move(operands)) : std::move(operands)};
  }

  Expr build(P::NameContext *context) { return {Name, at(context->start), context->getText()}; }

  Expr build(P::DecoratorContext *context) {
    return call(build(context->name()), context->actuals());
  }

  Expr build(P::SettingContext *context) {
    return {Keyword, at(context->start), context->name()->getText(), list(build(context->expr()))};
  }

  Expr build(P::ActualContext *context) {
    return context->setting() ? build(context->setting()) : build(context->expr());
  }

  Expr build(P::ExprsContext *context) {
    if (context->children.size() == 1)
      return build(context->expr(0));
    return {Tuple, at(context->start), "", items(context)};
  }

  Expr build(P::ExprContext *context) {
    if (!context)
      return {};
    auto nested = descend(context->start);
    if (!context->expr())
      return build(context->logic(0));
    return {Conditional, at(context->logic(1)->start), "",
            list(build(context->logic(1)), build(context->logic(0)), build(context->expr()))};
  }

  Expr build(P::LogicContext *context) {
    if (context->op) {
      auto nested = descend(context->op);
      std::vector<Expr> operands = buildAll(context->logic());
      return {operands.size() == 1 ? Unary : Logical, at(context->op), context->op->getText(),
              std::move(operands)};
    }
    std::vector<Expr> operands = buildAll(context->term());
    if (operands.size() == 1)
      return std::move(operands.front());
    auto nested = descend(context->start, operands.size());
    for (auto [op, operand] : llvm::zip(context->comparator(), llvm::drop_begin(operands)))
      operand = {Comparator, at(op->start), op->children.size() == 2 ? "is not" : op->getText(),
                 list(std::move(operand))};
    Place place = operands[1].place;
    return {Comparison, place, "", std::move(operands)};
  }

  Expr build(P::TermContext *context) {
    if (context->op) {
      auto nested = descend(context->op);
      std::vector<Expr> operands = buildAll(context->term());
      return {operands.size() == 1 ? Unary : Binary, at(context->op), context->op->getText(),
              std::move(operands)};
    }
    std::vector<P::TrailerContext *> trailers = context->trailer();
    auto nested = descend(context->start, trailers.size());
    Expr expr = build(context->atom());
    for (P::TrailerContext *trailer : trailers) {
      Place place = expr.place;
      if (trailer->name())
        expr = {Attribute, at(trailer->name()->start), trailer->name()->getText(),
                list(std::move(expr))};
      else if (trailer->open->getText() == "(")
        expr = call(std::move(expr), trailer->actuals());
      else
        expr = {Subscript, place, "", buildAll(trailer->subscript(), list(std::move(expr)))};
    }
    return expr;
  }

  Expr build(P::AtomContext *context) {
    Place place = at(context->start);
    if (context->name())
      return build(context->name());
    if (context->open && context->open->getText() == "(" && context->exprs())
      return build(context->exprs());
    if (context->open)
      return {Tuple, place, "", items(context->exprs())};
    if (context->STRING())
      return {String, place, unquote(context->getText())};
    Expr::Kind kind = context->INTEGER()   ? Integer
                      : context->FLOAT()   ? Float
                      : context->BOOLEAN() ? Boolean
                                           : None;
    return {kind, place, context->getText()};
  }

  Expr build(P::SubscriptContext *context) {
    Place place = at(context->start);
    if (context->ELLIPSIS())
      return {Ellipsis, place};
    if (context->setting())
      return build(context->setting());
    P::RestContext *rest = context->rest();
    if (!rest)
      return build(context->lo);
    return {Slice, place, "", list(build(context->lo), build(rest->hi), build(rest->step))};
  }

  const Source &source;
  size_t depth = 0;
};

} // namespace

std::vector<Item> buildItems(TileParser::FileContext &file, const Source &source) {
  AstBuilder builder(source);
  std::vector<Item> items;
  for (P::ItemContext *item : file.item())
    items.push_back(builder.build(item));
  return items;
}

} // namespace tilec::frontend
