//===- Decoder.h - Turns an opcode and its operands into an action --------===//
//
// The table maps the start of an opcode to a function that takes the modifiers
// and operands it understands, in order, and returns a closure. Whatever it
// leaves is an error, so no modifier is ever ignored by accident.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "simulator/ptx/Names.h"

namespace tilec::sim {

class Decoder;
using Decode = std::function<Action(Decoder &)>;
using Table = std::unordered_map<std::string_view, Decode>;

void addBarriers(Table &table);
void addConversions(Table &table);
void addCopies(Table &table);
void addFloatArithmetic(Table &table);
void addIntegerArithmetic(Table &table);
void addLoadsAndStores(Table &table);
void addMatrixInstructions(Table &table);
void addMbarriers(Table &table);
void addMoves(Table &table);
void addPrinting(Table &table);
void addWarpCollectives(Table &table);
void addWgmma(Table &table);

struct AddressOperand {
  Space space;
  Register base;
  std::uint64_t offset = 0;
  std::uint64_t mask = ~0ULL;        ///< The bits of the base register.
  bool remote = false;               ///< It may lie in another block of the cluster.
  std::vector<Register> coordinates; ///< After a tensor map.
};

class Decoder {
public:
  using Words = std::initializer_list<std::string_view>;

  Decoder(Program &program, Instruction &instruction, std::vector<Operand> operands)
      : program(program), instruction(instruction), operands(std::move(operands)) {}

  /// Finds the opcode's row.
  void identify();
  void add(Operand operand) { operands.push_back(std::move(operand)); }
  /// Runs that row, and sets the instruction's action.
  void decode();

  bool take(std::string_view modifier);
  /// The index of the first of `choices` that is there, or -1.
  int takeAny(Words choices);
  int takeOne(Words choices);
  void ignore(Words modifiers);
  /// Takes the first modifier that is a type.
  Type type();
  /// Whether the last type is a float.
  bool hasFloatType() const;
  std::optional<Rounding> rounding();
  /// Takes a shape like `m16n8k16`.
  std::array<int, 3> shape();
  /// Takes the first state space. Its base is yet to be read by `address`.
  AddressOperand space();

  size_t remaining() const { return operands.size() - used; }
  bool more() const { return remaining() > 0; }
  const Operand &peek() const;
  Register destination();
  /// Reads `d` or `d|p`. Without `p` the second is the sink.
  std::pair<Register, Register> destinationPair();
  Register source(Type type);
  Condition condition();
  /// A list of `count` operands. One may stand without braces.
  std::vector<Register> destinations(size_t count);
  std::vector<Register> sources(Type type, size_t count);
  std::int64_t immediate(std::int64_t least, std::int64_t most);
  AddressOperand address(AddressOperand where);
  /// Reads a mask of the lanes that must execute this instruction together.
  Register members();

  [[noreturn]] void unknown() const;
  [[noreturn]] void fail(std::string_view what) const;

  Program &program;
  Instruction &instruction;

private:
  const Operand &next();
  std::span<const Operand> nextList(size_t count);
  Register read(const Operand &operand, Type type);
  Register write(const Operand &operand);

  const Decode *row = nullptr;
  std::vector<std::string_view> modifiers;
  std::vector<Operand> operands;
  size_t used = 0;
};

} // namespace tilec::sim
