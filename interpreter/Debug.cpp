//===- Debug.cpp - Interprets prints and asserts --------------------------===//
#include "interpreter/Machine.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec::interpreter {
namespace {

/// The verifier has matched the directives with the values.
std::string formatted(StringRef rest, ArrayRef<Cells> values) {
  std::string text;
  llvm::raw_string_ostream out(text);
  while (rest.contains('%')) {
    out << rest.split('%').first;
    rest = rest.split('%').second;
    if (rest.consume_front("%")) {
      out << '%';
      continue;
    }
    Cell value = values.consume_front()[0];
    if (rest.consume_front("lld")) {
      out << value;
    } else if (rest.consume_front("llu")) {
      out << uint64_t(value);
    } else {
      int digits = 0;
      rest.drop_front().split('g').first.getAsInteger(10, digits);
      rest = rest.split('g').second;
      out << llvm::format("%.*g", digits, std::bit_cast<double>(value));
    }
  }
  return text + rest.str();
}

[[noreturn]] void failAssertion(tile::AssertOp op, const std::array<Cell, 3> &program) {
  std::string place;
  if (auto at = op->getLoc()->findInstanceOf<FileLineColLoc>())
    place = llvm::formatv("{0}:{1}:{2}: ", at.getFilename().str(), at.getLine(), at.getColumn());
  throw Error{ErrorCode::Program,
              llvm::formatv("{0}error: assertion failed in program ({1}, {2}, {3}): {4}", place,
                            program[0], program[1], program[2], op.getMessage())};
}

} // namespace

Step compileDebugOp(Machine &machine, Operation *op) {
  if (auto print = dyn_cast<tile::PrintOp>(op)) {
    std::vector<Cells> values;
    for (Value value : print.getValues())
      values.push_back(machine.cells(value));
    return [&printer = machine.printer, format = print.getFormat(), values] {
      if (printer)
        printer(formatted(format, values));
    };
  }
  if (auto check = dyn_cast<tile::AssertOp>(op))
    return [check, &program = machine.program, condition = machine.cells(check.getCondition())] {
      if (llvm::is_contained(condition, 0))
        failAssertion(check, program);
    };
  return {};
}

} // namespace tilec::interpreter
