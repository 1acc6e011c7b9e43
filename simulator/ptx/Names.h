//===- Names.h - What the names in a kernel's body stand for --------------===//
#pragma once

#include "simulator/ptx/Program.h"

#include <unordered_map>

namespace tilec::sim {

struct Operand {
  enum Kind {
    Variable, ///< A register that may be written.
    Fixed,    ///< A special register, or the address of a variable.
    Immediate,
    Label,
    List,    ///< `{a, b}`
    Pair,    ///< `a|p`
    Address, ///< `[base + offset]`, or `[base, {coordinates}]`
  };
  Kind kind;
  Register row = sink;
  int bits = 64; ///< The width of the register.
  bool negated = false;
  Space space = Space::Generic; ///< Of the variable whose address this is.
  Literal literal;              ///< An immediate, an address's offset, or a label's number.
  std::vector<Operand> items;
};

/// Nested scopes. Registers and module variables get their place when they are first used.
class Names {
public:
  Names(const Module &module, Program &program) : module(module), program(program) {}

  void enter() { scopes.emplace_back(); }
  void leave() { scopes.pop_back(); }
  size_t depth() const { return scopes.size(); }

  void bind(std::string_view name, const Operand &operand);
  /// Declares `name`, or with a count `name0`, `name1` and so on.
  void declareRegisters(std::string_view name, int bits, std::optional<std::uint32_t> count);
  void declare(const Variable &variable) { bind(variable.name, place(variable)); }
  void declareKernelParameter(const Variable &variable);
  Operand find(const Token &name);
  /// Places dynamic shared memory, once all static shared variables are known.
  void finish();

private:
  struct Range {
    std::uint32_t count;
    int bits;
  };
  struct Scope {
    std::unordered_map<std::string_view, Operand> names;
    std::unordered_map<std::string_view, Range> ranges;
  };

  Operand place(const Variable &variable);
  Operand special(std::string_view name, Special value);

  const Module &module;
  Program &program;
  std::vector<Scope> scopes{1};
  std::uint32_t dynamicAlignment = 16;
};

} // namespace tilec::sim
