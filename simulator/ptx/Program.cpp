//===- Program.cpp - Turns a kernel's body into instructions --------------===//
#include "simulator/ptx/Program.h"

#include "simulator/Fault.h"
#include "simulator/isa/Decoder.h"
#include "simulator/ptx/Names.h"

#include <algorithm>

namespace tilec::sim {
namespace {

/// These bound the work that recursion, or text made to explode, can ask for.
constexpr size_t deepestScope = 64, mostStatements = 1 << 21;

class BodyParser {
public:
  BodyParser(const Module &module, Program &program)
      : module(module), program(program), names(module, program) {}

  void parse(const Routine &kernel) {
    names.enter();
    for (const Variable &parameter : kernel.parameters)
      names.declareKernelParameter(parameter);
    cursor = *kernel.body;
    parseScope();
    program.instructions.push_back({.exits = true, .opcode = "ret", .line = cursor.peek().line});
    for (Instruction &instruction : program.instructions)
      for (std::uint32_t &target : instruction.targets)
        target = labels[target];
    names.finish();
  }

private:
  std::uint32_t newLabel() {
    labels.push_back(0);
    return labels.size() - 1;
  }
  void placeLabel(std::uint32_t label) { labels[label] = program.instructions.size(); }

  Operand parseName() {
    if (cursor.peek().kind != Token::Word)
      cursor.expected("a name");
    return names.find(cursor.next());
  }

  std::uint32_t parseLabel() {
    Cursor start = cursor;
    Operand label = parseName();
    if (label.kind != Operand::Label)
      start.expected("a label");
    return label.literal.bits;
  }

  void parseScope() {
    if (names.depth() > deepestScope)
      malformed(cursor.peek().line, "scopes or calls nest too deeply; is a function recursive?");
    names.enter();
    cursor.expect("{");
    for (Cursor ahead = cursor; !ahead.at("}");) { // A branch may come before its label.
      if (ahead.at("{"))
        ahead.skipBraces();
      else if (const Token &word = ahead.next(); word.kind == Token::Word && ahead.at(":"))
        names.bind(word.text, {.kind = Operand::Label, .literal = {newLabel()}});
    }
    while (!cursor.accept("}"))
      parseStatement();
    names.leave();
  }

  void parseStatement() {
    if (++statements > mostStatements)
      malformed(cursor.peek().line, "the kernel is too long");
    Cursor second = cursor;
    second.next();
    if (cursor.at("{")) {
      parseScope();
    } else if (cursor.accept(".reg")) {
      parseRegisters();
    } else if (cursor.accept(".loc")) {
      int line = cursor.peek().line;
      source = {cursor.natural(), cursor.natural(), cursor.natural()};
      if (cursor.at(","))
        while (cursor.peek().line == line)
          cursor.next();
    } else if (cursor.accept(".pragma") || cursor.at(";")) {
      cursor.skipPast(";");
    } else if (std::optional<Variable> variable = parseVariable(cursor)) {
      names.declare(*variable);
      cursor.expect(";");
    } else if (second.at(":")) {
      std::uint32_t label = parseLabel();
      placeLabel(label);
      cursor.next();
      if (cursor.accept(".branchtargets"))
        do
          branchTables[label].push_back(parseLabel());
        while (cursor.accept(","));
    } else {
      parseInstruction();
    }
  }

  void parseRegisters() {
    std::optional<Type> type;
    if (cursor.peek().kind == Token::Directive)
      type = typeNamed(cursor.peek().text.substr(1));
    if (!type)
      cursor.expected("a type");
    cursor.next();
    do {
      std::string_view name = cursor.expect(Token::Word, "a name");
      std::optional<std::uint32_t> count;
      if (cursor.accept("<")) {
        count = cursor.natural();
        cursor.expect(">");
      }
      names.declareRegisters(name, type->bits * type->count, count);
    } while (cursor.accept(","));
    cursor.expect(";");
  }

  Operand parseScalar() {
    if (cursor.at("-") || cursor.peek().kind == Token::Number)
      return {.kind = Operand::Immediate, .literal = cursor.literal()};
    bool negated = cursor.accept("!");
    Operand operand = parseName();
    operand.negated = negated;
    return operand;
  }

  Operand parseList(std::string_view close) {
    Operand list{Operand::List};
    if (!cursor.at(close))
      do
        list.items.push_back(parseScalar());
      while (cursor.accept(","));
    cursor.expect(close);
    return list;
  }

  Operand parseOperand() {
    if (cursor.accept("{"))
      return parseList("}");
    if (cursor.accept("[")) {
      Operand address{.kind = Operand::Address, .items = {parseScalar()}};
      while (cursor.accept("+") || cursor.at("-"))
        address.literal.bits += cursor.literal().bits;
      if (cursor.accept(",")) {
        cursor.expect("{");
        address.items.push_back(parseList("}"));
      }
      cursor.expect("]");
      return address;
    }
    Operand first = parseScalar();
    if (cursor.accept("|"))
      return {.kind = Operand::Pair, .items = {first, parseScalar()}};
    return first;
  }

  void parseInstruction() {
    Instruction instruction{.line = cursor.peek().line, .source = source};
    if (cursor.accept("@"))
      instruction.guard = Decoder(program, instruction, {parseScalar()}).condition();
    instruction.opcode = cursor.expect(Token::Word, "an instruction");
    std::string_view name = instruction.opcode;
    name.remove_suffix(name.ends_with(".uni") ? 4 : 0);

    if (name == "call")
      return parseCall(std::move(instruction));
    if (name == "bra") {
      instruction.targets = {parseLabel()};
    } else if (name == "brx.idx") {
      instruction.selector = Decoder(program, instruction, {parseScalar()}).source(u32);
      cursor.expect(",");
      instruction.targets = branchTables[parseLabel()];
      if (instruction.targets.empty())
        malformed(instruction.line, "`brx.idx` needs a list of `.branchtargets`");
    } else if (name == "ret" && returnLabel) {
      instruction.targets = {*returnLabel};
    } else if (name == "ret" || name == "exit") {
      instruction.exits = true;
    } else {
      Decoder decoder(program, instruction, {});
      decoder.identify();
      checkAvailable(module.target, name, instruction.line);
      if (!cursor.at(";"))
        do
          decoder.add(parseOperand());
        while (cursor.accept(","));
      decoder.decode();
    }
    cursor.expect(";");
    program.instructions.push_back(std::move(instruction));
  }

  void parseCall(Instruction call) {
    std::vector<Operand> results, arguments;
    if (cursor.accept("(")) {
      results = parseList(")").items;
      cursor.expect(",");
    }
    std::string_view name = cursor.expect(Token::Word, "a function");
    if (cursor.accept(",")) {
      cursor.expect("(");
      arguments = parseList(")").items;
    }
    cursor.expect(";");

    if (name == "vprintf" || name == "__assertfail") {
      call.opcode = name;
      arguments.insert(arguments.end(), results.begin(), results.end());
      Decoder decoder(program, call, std::move(arguments));
      decoder.identify();
      decoder.decode();
      return program.instructions.push_back(std::move(call));
    }
    auto found = module.routines.find(name);
    if (found == module.routines.end() || !found->second.body || found->second.isKernel)
      malformed(call.line, text("the function `", name, "` is not defined"));
    const Routine &callee = found->second;
    if (results.size() != callee.results.size() || arguments.size() != callee.parameters.size())
      malformed(call.line, text("this call does not match the parameters of `", name, "`"));

    std::uint32_t after = newLabel();
    if (call.guard) {
      call.guard->negated ^= true;
      call.targets = {after};
      program.instructions.push_back(call);
    }
    names.enter();
    for (size_t i = 0; i < results.size(); ++i)
      names.bind(callee.results[i].name, results[i]);
    for (size_t i = 0; i < arguments.size(); ++i)
      names.bind(callee.parameters[i].name, arguments[i]);
    auto caller = std::tuple(cursor, returnLabel, source);
    cursor = *callee.body;
    returnLabel = after;
    parseScope();
    std::tie(cursor, returnLabel, source) = caller;
    names.leave();
    placeLabel(after);
  }

  const Module &module;
  Program &program;
  Names names;
  Cursor cursor;
  Instruction::Source source;
  size_t statements = 0;
  std::vector<std::uint32_t> labels;
  std::map<std::uint32_t, std::vector<std::uint32_t>> branchTables;
  std::optional<std::uint32_t> returnLabel;
};

/// Ranks instructions in reverse postorder. Visiting the successor that is later in the text first
/// keeps the text's order, except that blocks laid out after their join move before it.
void rankInstructions(std::vector<Instruction> &instructions) {
  std::uint32_t rank = instructions.size();
  std::vector<bool> seen(instructions.size());
  std::vector<std::pair<std::uint32_t, bool>> stack{{0, false}};
  while (!stack.empty()) {
    auto [index, finished] = stack.back();
    stack.pop_back();
    Instruction &instruction = instructions[index];
    if (finished)
      instruction.rank = --rank;
    if (seen[index])
      continue;
    seen[index] = true;
    stack.emplace_back(index, true);
    std::vector<std::uint32_t> successors = instruction.targets;
    if (instruction.guard || (successors.empty() && !instruction.exits))
      successors.push_back(index + 1);
    std::sort(successors.begin(), successors.end());
    for (std::uint32_t successor : successors)
      stack.emplace_back(successor, false);
  }
}

} // namespace

std::unique_ptr<Program> parseKernel(std::string_view ptx, const std::string &name,
                                     int capability) {
  std::vector<Token> tokens = tokenize(ptx);
  Module module = parseModule(Cursor(tokens.data()));
  checkRunsOn(module.target, capability);
  auto kernel = module.routines.find(name);
  if (kernel == module.routines.end() || !kernel->second.isKernel || !kernel->second.body)
    malformed(tokens.back().line, text("the text ends without a kernel named `", name, "`"));

  auto program = std::make_unique<Program>();
  program->name = name;
  program->files = module.files;
  for (const auto &[directive, values] : kernel->second.directives)
    program->directives.emplace(directive, values);
  BodyParser(module, *program).parse(kernel->second);
  rankInstructions(program->instructions);
  return program;
}

} // namespace tilec::sim
