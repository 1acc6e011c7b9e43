//===- Module.cpp - The declarations of a PTX module ----------------------===//
#include "simulator/ptx/Module.h"

#include "simulator/Fault.h"

#include <bit>

namespace tilec::sim {
namespace {

constexpr std::uint32_t largestVariable = 1U << 26;

void parseInitialiser(Cursor &cursor, Type type, Variable &variable) {
  bool list = cursor.accept("{");
  do {
    std::uint64_t bits = bitsOf(cursor.literal(), type);
    variable.initial.append(reinterpret_cast<const char *>(&bits), type.bytes());
  } while (list && cursor.accept(","));
  if (list)
    cursor.expect("}");
  if (variable.unsized)
    variable.bytes = variable.initial.size();
  if (variable.initial.size() > variable.bytes)
    malformed(variable.line, text("`", variable.name, "` has more values than elements"));
}

std::vector<Variable> parseParameters(Cursor &cursor) {
  std::vector<Variable> parameters;
  if (!cursor.accept("(") || cursor.accept(")"))
    return parameters;
  do {
    if (!cursor.at(".param"))
      cursor.expected("`.param`");
    parameters.push_back(*parseVariable(cursor));
  } while (cursor.accept(","));
  cursor.expect(")");
  return parameters;
}

void parseRoutine(Cursor &cursor, Module &module) {
  Routine routine{cursor.next().text == ".entry"};
  routine.results = parseParameters(cursor);
  std::string_view name = cursor.expect(Token::Word, "a name");
  routine.parameters = parseParameters(cursor);
  while (cursor.peek().kind == Token::Directive) {
    if (cursor.accept(".pragma")) {
      cursor.skipPast(";");
      continue;
    }
    std::vector<std::uint32_t> &values = routine.directives[cursor.next().text];
    if (cursor.peek().kind == Token::Number)
      do
        values.push_back(cursor.natural(1U << 16));
      while (cursor.accept(","));
  }
  if (!cursor.accept(";")) {
    routine.body = cursor;
    cursor.skipBraces();
  }
  if (routine.body || !module.routines.contains(name))
    module.routines[name] = std::move(routine);
}

void parseFile(Cursor &cursor, Module &module) {
  std::string &path = module.files[cursor.natural()];
  do { // A folder may come before the name.
    std::string_view quoted = cursor.expect(Token::String, "a file name");
    path = quoted.substr(1, quoted.size() - 2);
  } while (cursor.peek().kind == Token::String);
  while (cursor.accept(","))
    cursor.literal();
}

} // namespace

std::uint64_t bitsOf(Literal literal, Type type) {
  if (type.kind == Type::Predicate)
    return literal.bits != 0;
  if (!literal.floatBits || !type.isFloat() || literal.floatBits == type.bits)
    return literal.bits;
  return toFloat(toDouble(literal.bits, literal.floatBits == 32 ? f32 : f64), type);
}

std::optional<Variable> parseVariable(Cursor &cursor) {
  static const std::map<std::string_view, Space> spaces = {{".global", Space::Global},
                                                           {".const", Space::Global},
                                                           {".shared", Space::Shared},
                                                           {".local", Space::Local},
                                                           {".param", Space::Parameter}};
  auto space = spaces.find(cursor.peek().text);
  if (space == spaces.end())
    return std::nullopt;
  Variable variable{.line = cursor.peek().line, .space = space->second, .alignment = 1};
  variable.writable = cursor.next().text != ".const";

  std::optional<Type> type;
  bool pointee = false; // What follows `.ptr` describes the memory pointed at.
  while (cursor.peek().kind == Token::Directive) {
    if (cursor.accept(".align")) {
      std::uint32_t alignment = cursor.natural(1U << 16);
      if (!std::has_single_bit(alignment))
        malformed(variable.line, text("the alignment ", alignment, " is not a power of two"));
      variable.alignment = pointee ? variable.alignment : alignment;
      continue;
    }
    pointee |= cursor.at(".ptr");
    if (!pointee)
      type = typeNamed(cursor.peek().text.substr(1));
    if (!type)
      cursor.expected("a type");
    cursor.next();
  }
  if (!type || type->bytes() == 0)
    cursor.expected("a type");
  variable.name = cursor.expect(Token::Word, "a name");
  variable.bytes = type->bytes();
  variable.alignment = std::max(variable.alignment, variable.bytes);
  for (; cursor.accept("["); cursor.expect("]")) {
    variable.unsized = cursor.at("]");
    variable.bytes *=
        variable.unsized ? 0 : cursor.natural(largestVariable / std::max(variable.bytes, 1U));
  }
  if (cursor.accept("="))
    parseInitialiser(cursor, *type, variable);
  return variable;
}

Module parseModule(Cursor cursor) {
  Module module;
  cursor.expect(".version");
  std::string_view version = cursor.expect(Token::Number, "a version");
  cursor.expect(".target");
  int line = cursor.peek().line;
  module.target = parseTarget(version, cursor.expect(Token::Word, "a target"), line);
  while (cursor.accept(","))
    cursor.expect(Token::Word, "an option");
  cursor.expect(".address_size");
  cursor.expect("64");

  while (cursor.peek().kind != Token::End) {
    if (cursor.accept(".visible") || cursor.accept(".extern") || cursor.accept(".weak") ||
        cursor.accept(".common"))
      continue;
    if (cursor.at(".entry") || cursor.at(".func")) {
      parseRoutine(cursor, module);
    } else if (cursor.accept(".file")) {
      parseFile(cursor, module);
    } else if (cursor.accept(".section")) {
      cursor.next();
      cursor.skipBraces();
    } else if (cursor.accept(".pragma")) {
      cursor.skipPast(";");
    } else if (std::optional<Variable> variable = parseVariable(cursor)) {
      cursor.expect(";");
      module.variables[variable->name] = *variable;
    } else {
      cursor.expected("a declaration");
    }
  }
  return module;
}

} // namespace tilec::sim
