//===- Program.h - One kernel, decoded and ready to run -------------------===//
//
// Every operand is a row of a warp's register file, with a 64-bit value for
// each lane: constants and special registers get rows too, filled when the warp
// starts. Calls are inlined. An instruction is a closure over its row numbers.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "runtime/driver/Driver.h"
#include "simulator/ptx/Module.h"

#include <deque>
#include <functional>

namespace tilec::sim {

struct Step;
using Action = std::function<void(Step &)>;
using Register = std::uint32_t;

/// The row that takes the results that nothing wants.
inline constexpr Register sink = 0;
/// Shared addresses start here, as on Hopper, which keeps the first kilobyte for itself.
inline constexpr std::uint32_t sharedStart = 1024;
/// Parameter addresses from here on are those of calls, and lie in the thread's local memory.
inline constexpr std::uint32_t callParameters = 1U << 20;

struct Condition {
  Register row;
  bool negated = false;
};

struct Instruction {
  /// Which lanes must execute it together.
  enum class Company {
    None,
    Members,   ///< Those of the mask in `members` that have not exited.
    LiveLanes, ///< All that have not exited.
    WholeWarp,
  };
  /// How it treats the registers that a `wgmma` owns.
  enum class Role { Plain, Move, Product };

  Action action;
  std::optional<Condition> guard;
  Company company = Company::None;
  Role role = Role::Plain;
  Register members = sink;
  std::vector<Register> reads, writes;
  std::vector<Register> addresses; ///< The bases and coordinates of its addresses.

  bool exits = false;
  std::vector<std::uint32_t> targets; ///< Of a branch.
  std::optional<Register> selector;   ///< Chooses among the targets.
  /// Its place in an order where the two sides of a branch come before their join.
  std::uint32_t rank = 0;

  std::string opcode;
  int line = 0;
  struct Source {
    std::uint32_t file = 0, line = 0, column = 0;

    bool operator==(const Source &) const = default;
  } source;
};

struct Block;
struct Warp;
/// The value of a special register.
using Special = std::function<std::uint64_t(const Block &, const Warp &, int lane)>;

struct Program {
  std::string name;
  std::map<std::string, std::vector<std::uint32_t>> directives;
  std::map<std::uint32_t, std::string> files;
  std::vector<Instruction> instructions;
  bool usesWgmma = false;

  std::vector<std::string> registerNames{"_"};
  std::map<std::uint64_t, Register> constants;
  std::vector<std::pair<Register, Special>> specials;

  struct Parameter {
    std::uint32_t offset, bytes;
  };
  std::vector<Parameter> parameters;
  std::uint32_t parameterBytes = 0, localBytes = 0;
  /// Where the static shared variables end, rounded up for the dynamic ones.
  std::uint32_t dynamicSharedStart = sharedStart;
  /// The module's `.global` and `.const` variables, which keep their values between launches.
  std::deque<std::vector<std::byte>> storage;
  std::vector<driver::Region> variables;

  Register addRegister(std::string_view name) {
    registerNames.emplace_back(name);
    return registerNames.size() - 1;
  }
  Register constant(std::uint64_t value) {
    Register &row = constants[value];
    return row = row == sink ? addRegister("a constant") : row;
  }
};

/// `capability` is that of the GPU that is to run it.
std::unique_ptr<Program> parseKernel(std::string_view ptx, const std::string &name, int capability);

} // namespace tilec::sim
