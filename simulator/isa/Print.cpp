//===- Print.cpp - What a kernel tells its user: text, assertions, traps --===//
#include "simulator/machine/Memory.h"

#include <cstdio>
#include <cstring>

namespace tilec::sim {
namespace {

/// As in the driver, output past a fixed size is lost.
constexpr size_t longestOutput = 1 << 24;

class Printer {
public:
  Printer(const Step &step, int lane) : step(step), lane(lane) {}

  std::uint64_t read(Space space, std::uint64_t address, int bytes) const {
    std::uint64_t value = 0;
    std::memcpy(&value, locate(step, lane, space, address, bytes, bytes, Use::Read).data, bytes);
    return value;
  }

  std::string format(std::uint64_t formatAddress, std::uint64_t arguments) {
    next = arguments;
    std::string pattern = readString(formatAddress), printed;
    for (size_t at = 0; at < pattern.size(); ++at) {
      if (pattern[at] != '%') {
        printed += pattern[at];
        continue;
      }
      size_t size = std::min(pattern.find_first_not_of("#+- .0123456789", at + 1), pattern.size());
      size_t end = std::min(pattern.find_first_not_of("hl", size), pattern.size());
      printed +=
          convert(pattern.substr(at, size - at), pattern.substr(size, end - size), pattern[end]);
      at = end;
    }
    return printed;
  }

  std::string readString(std::uint64_t address) const {
    std::string characters;
    while (auto c = char(read(Space::Generic, address++, 1)))
      characters += c;
    return characters;
  }

  int count = 0;

private:
  std::uint64_t argument(int bytes) {
    ++count;
    next = (next + bytes - 1) / bytes * bytes + bytes;
    return read(Space::Generic, next - bytes, bytes);
  }

  std::string convert(const std::string &flags, const std::string &size, char kind) {
    auto print = [&](const char *length, auto value) {
      std::array<char, 4096> buffer{};
      std::snprintf(buffer.data(), buffer.size(), (flags + length + kind).c_str(), value);
      return std::string(buffer.data());
    };
    auto isOneOf = [&](std::string_view kinds) { return kinds.find(kind) != kinds.npos; };
    if (kind == '%')
      return "%";
    if (isOneOf("diouxX") && size.starts_with('l'))
      return print("ll", static_cast<unsigned long long>(argument(8)));
    if (isOneOf("diouxXc"))
      return print(size.starts_with('h') ? "h" : "", unsigned(argument(4)));
    if (isOneOf("aAeEfFgG"))
      return print("", std::bit_cast<double>(argument(8)));
    if (kind == 'p')
      return hex(argument(8));
    if (kind == 's')
      return print("", readString(argument(8)).c_str());
    step.fail(lane, text("`vprintf` has no conversion `", flags, size, std::string(kind != 0, kind),
                         "`"));
  }

  const Step &step;
  int lane;
  std::uint64_t next = 0;
};

/// The operands are the addresses of the call's two parameters, then of its result.
Action print(Decoder &decoder) {
  Register format = decoder.source(u64), arguments = decoder.source(u64);
  std::optional<Register> result;
  if (decoder.more())
    result = decoder.source(u64);
  return [=](Step &step) {
    for (int lane : Lanes{step.lanes}) {
      Printer printer(step, lane);
      std::string printed =
          printer.format(printer.read(Space::Parameter, step[format][lane], 8),
                         printer.read(Space::Parameter, step[arguments][lane], 8));
      if (step.machine.output.size() < longestOutput)
        step.machine.output += printed;
      if (result)
        std::memcpy(
            locate(step, lane, Space::Parameter, step[*result][lane], 4, 4, Use::Write).data,
            &printer.count, 4);
    }
  };
}

/// The parameters are the message, the file, the line, the function and the size of a character.
Action failAssertion(Decoder &decoder) {
  std::array<Register, 5> parameters{};
  for (Register &parameter : parameters)
    parameter = decoder.source(u64);
  return [=, source = decoder.instruction.source](Step &step) {
    int lane = firstLane(step.lanes);
    Printer printer(step, lane);
    auto parameter = [&](int index, int bytes) {
      return printer.read(Space::Parameter, step[parameters[index]][lane], bytes);
    };
    std::uint64_t line = parameter(2, 4);
    throw FailedAssertion(text(printer.readString(parameter(1, 8)), ":", line,
                               source.line == line ? text(":", source.column) : "",
                               ": error: assertion failed in block ", step.block.id[0], ": ",
                               printer.readString(parameter(0, 8))));
  };
}

} // namespace

void addPrinting(Table &table) {
  table["vprintf"] = print;
  table["__assertfail"] = failAssertion;
  table["trap"] = [](Decoder &) { return [](Step &step) { step.fail("the kernel trapped"); }; };
}

} // namespace tilec::sim
