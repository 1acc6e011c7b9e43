//===- Decoder.cpp - Turns an opcode and its operands into an action ------===//
#include "simulator/isa/Decoder.h"

#include "simulator/Fault.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace tilec::sim {

static const Table &table() {
  static const Table rows = [] {
    Table all;
    // Floats come after integers, whose rows they share by type.
    for (auto add : {addIntegerArithmetic, addFloatArithmetic, addConversions, addMoves,
                     addWarpCollectives, addLoadsAndStores, addBarriers, addMbarriers, addCopies,
                     addMatrixInstructions, addWgmma, addPrinting})
      add(all);
    return all;
  }();
  return rows;
}

void Decoder::identify() {
  std::string_view name = instruction.opcode;
  while (!table().contains(name)) {
    size_t dot = name.rfind('.');
    if (dot == std::string_view::npos)
      unknown();
    modifiers.insert(modifiers.begin(), name.substr(dot + 1));
    name = name.substr(0, dot);
  }
  row = &table().at(name);
}

void Decoder::decode() {
  instruction.action = (*row)(*this);
  if (!modifiers.empty())
    unknown();
  if (more())
    fail("has too many operands");
}

bool Decoder::take(std::string_view modifier) {
  auto found = std::find(modifiers.begin(), modifiers.end(), modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

int Decoder::takeAny(Words choices) {
  for (const std::string_view &choice : choices)
    if (take(choice))
      return int(&choice - choices.begin());
  return -1;
}

int Decoder::takeOne(Words choices) {
  int index = takeAny(choices);
  if (index < 0)
    unknown();
  return index;
}

void Decoder::ignore(Words harmless) {
  for (std::string_view modifier : harmless)
    take(modifier);
}

Type Decoder::type() {
  for (std::string_view modifier : modifiers)
    if (std::optional<Type> type = typeNamed(modifier)) {
      take(modifier);
      return *type;
    }
  unknown();
}

bool Decoder::hasFloatType() const {
  return !modifiers.empty() && typeNamed(modifiers.back()).value_or(u32).isFloat();
}

std::optional<Rounding> Decoder::rounding() {
  int index = takeAny({"rn", "rz", "rm", "rp", "rna"});
  return index < 0 ? std::nullopt : std::optional(Rounding(index));
}

std::array<int, 3> Decoder::shape() {
  for (std::string_view modifier : modifiers) {
    std::array<int, 3> extents{};
    const char *at = modifier.data(), *end = at + modifier.size();
    for (int i = 0; i < 3 && at != end && *at == "mnk"[i]; ++i)
      at = std::from_chars(at + 1, end, extents[i]).ptr;
    if (at == end && extents[0] > 0 && extents[1] > 0 && extents[2] > 0) {
      take(modifier);
      return extents;
    }
  }
  unknown();
}

AddressOperand Decoder::space() {
  static const std::map<std::string_view, Space> spaces = {
      {"global", Space::Global},          {"const", Space::Global},
      {"shared", Space::Shared},          {"shared::cta", Space::Shared},
      {"shared::cluster", Space::Shared}, {"local", Space::Local},
      {"param", Space::Parameter},        {"param::entry", Space::Parameter},
      {"param::func", Space::Parameter}};
  for (std::string_view modifier : modifiers)
    if (auto found = spaces.find(modifier); found != spaces.end()) {
      take(modifier);
      return {.space = found->second, .remote = modifier == "shared::cluster"};
    }
  return {.space = Space::Generic, .remote = true};
}

const Operand &Decoder::peek() const {
  if (!more())
    fail("has too few operands");
  return operands[used];
}

const Operand &Decoder::next() {
  const Operand &operand = peek();
  ++used;
  return operand;
}

std::span<const Operand> Decoder::nextList(size_t count) {
  const Operand &operand = next();
  std::span<const Operand> items(&operand, 1);
  if (operand.kind == Operand::List)
    items = operand.items;
  if (items.size() != count)
    fail(text("needs a list of ", count, " as operand ", used, ", not of ", items.size()));
  return items;
}

Register Decoder::read(const Operand &operand, Type type) {
  if (operand.kind == Operand::Immediate)
    return program.constant(bitsOf(operand.literal, type));
  if ((operand.kind != Operand::Variable && operand.kind != Operand::Fixed) || operand.negated)
    fail(text("needs a register or a number as operand ", used));
  if (operand.kind == Operand::Variable)
    instruction.reads.push_back(operand.row);
  return operand.row;
}

Register Decoder::write(const Operand &operand) {
  if (operand.kind != Operand::Variable || operand.negated)
    fail(text("needs a register as operand ", used));
  instruction.writes.push_back(operand.row);
  return operand.row;
}

Register Decoder::destination() { return write(nextList(1)[0]); }

std::pair<Register, Register> Decoder::destinationPair() {
  const Operand &operand = next();
  if (operand.kind != Operand::Pair)
    return {write(operand), sink};
  return {write(operand.items[0]), write(operand.items[1])};
}

Register Decoder::source(Type type) { return read(nextList(1)[0], type); }

Condition Decoder::condition() {
  Operand operand = next();
  bool negated = std::exchange(operand.negated, false);
  return {read(operand, pred), negated};
}

std::vector<Register> Decoder::destinations(size_t count) {
  std::vector<Register> rows;
  for (const Operand &item : nextList(count))
    rows.push_back(write(item));
  return rows;
}

std::vector<Register> Decoder::sources(Type type, size_t count) {
  std::vector<Register> rows;
  for (const Operand &item : nextList(count))
    rows.push_back(read(item, type));
  return rows;
}

std::int64_t Decoder::immediate(std::int64_t least, std::int64_t most) {
  const Operand &operand = next();
  auto value = std::int64_t(operand.literal.bits);
  if (operand.kind != Operand::Immediate || value < least || value > most)
    fail(text("needs a number from ", least, " to ", most, " as operand ", used));
  return value;
}

AddressOperand Decoder::address(AddressOperand where) {
  const Operand &operand = next();
  if (operand.kind != Operand::Address)
    fail(text("needs an address as operand ", used));
  const Operand &base = operand.items[0];
  where.base = read(base, u64);
  where.offset = operand.literal.bits;
  if (where.space == Space::Generic)
    where.space = base.space;
  if (base.bits < 64)
    where.mask = (1ULL << base.bits) - 1;
  if (operand.items.size() > 1)
    for (const Operand &coordinate : operand.items[1].items)
      where.coordinates.push_back(read(coordinate, s32));
  instruction.addresses.push_back(where.base);
  instruction.addresses.insert(instruction.addresses.end(), where.coordinates.begin(),
                               where.coordinates.end());
  return where;
}

Register Decoder::members() {
  instruction.company = Instruction::Company::Members;
  return instruction.members = source(u32);
}

void Decoder::unknown() const {
  malformed(instruction.line, text("unknown instruction `", instruction.opcode, "`"));
}

void Decoder::fail(std::string_view what) const {
  malformed(instruction.line, text("`", instruction.opcode, "` ", what));
}

} // namespace tilec::sim
