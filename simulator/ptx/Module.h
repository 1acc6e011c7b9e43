//===- Module.h - The declarations of a PTX module ------------------------===//
#pragma once

#include "simulator/ptx/Target.h"
#include "simulator/ptx/Tokens.h"
#include "simulator/ptx/Type.h"

#include <map>
#include <string>

namespace tilec::sim {

/// A generic address carries its space in its top byte, which is 0 in any host pointer.
enum class Space : std::uint8_t { Global, Shared, Local, Parameter, Generic };
inline constexpr std::uint64_t windowOf(Space space) { return std::uint64_t(space) << 56; }

struct Variable {
  std::string_view name;
  int line;
  Space space;
  std::uint32_t bytes, alignment;
  bool writable;
  bool unsized;        ///< Declared with `[]`, as dynamic shared memory is.
  std::string initial; ///< Its first bytes.
};

struct Routine {
  bool isKernel;
  std::vector<Variable> results, parameters;
  std::map<std::string_view, std::vector<std::uint32_t>> directives; ///< Such as `.maxntid`.
  std::optional<Cursor> body;                                        ///< At its `{`.
};

/// Bodies are left as tokens, so only the kernel that is loaded gets decoded.
struct Module {
  Target target;
  std::map<std::string_view, Variable> variables;
  std::map<std::string_view, Routine> routines;
  std::map<std::uint32_t, std::string> files;
};

Module parseModule(Cursor cursor);

/// Reads from a state space such as `.shared` to the end of the initialiser, if it is at one.
std::optional<Variable> parseVariable(Cursor &cursor);

/// The bits of a literal where a value of `type` is wanted.
std::uint64_t bitsOf(Literal literal, Type type);

} // namespace tilec::sim
