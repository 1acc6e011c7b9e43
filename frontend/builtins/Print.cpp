//===- Print.cpp - `print` ------------------------------------------------===//
//
// A device prints only scalars, a line at a time. A short row stands in the line
// as `[1, 2, 3]`. Any other tile stands there as its type, and follows on lines
// that each start with the position of their first element. As in NumPy, a large one
// shows only both ends of each axis.
//
//===----------------------------------------------------------------------===//
#include "frontend/builtins/Builtin.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilec::frontend {
namespace {

constexpr int64_t lineLength = 8; ///< In elements.
constexpr int64_t mostShown = 1000, edgeLength = 3;

class Line {
public:
  explicit Line(Emitter &emitter) : emitter(emitter) {}

  void text(llvm::StringRef words) {
    for (char c : words)
      format += c == '%' ? "%%" : c == '\0' ? "\\0" : std::string(1, c);
  }

  /// Floats get enough digits to tell any two apart.
  void scalar(const Tile &tile) {
    if (values.size() == tile::maxPrintedValues)
      flush();
    format += tile.type == DType::F64   ? "%.17g"
              : tile.type == DType::F32 ? "%.9g"
              : isFloat(tile.type)      ? "%.5g"
              : tile.type == DType::U64 ? "%llu"
                                        : "%lld";
    Tile own = cast(emitter, tile, tile.type); // A weak float prints as the `f32` that it is.
    values.push_back(cast(emitter, own, isFloat(tile.type) ? DType::F64 : DType::I64).ir);
  }

  template <typename Range, typename Write>
  void list(const Range &items, llvm::StringRef separator, Write write) {
    llvm::interleave(items, write, [&] { text(separator); });
  }

  void row(const Tile &tile, llvm::StringRef separator) {
    list(llvm::seq(tile.shape()[0]), separator, [&](int64_t i) {
      scalar({tile.type, emitter.gather(tile.ir, emitter.constant(DType::I64, i), {})});
    });
  }

  void end() {
    text("\n");
    flush();
  }

private:
  void flush() {
    emitter.create<tile::PrintOp>(std::exchange(format, {}), std::exchange(values, {}));
  }

  Emitter &emitter;
  std::string format;
  llvm::SmallVector<mlir::Value> values;
};

/// Prints the part of `tile` whose position starts with `position`.
void printElements(Emitter &emitter, const Tile &tile, llvm::SmallVector<mlir::Value> position) {
  auto integer = [&](int64_t value) { return emitter.constant(DType::I64, value); };
  int64_t extent = tile.shape()[position.size()];
  bool last = position.size() + 1 == tile.shape().size();
  bool elides = llvm::product_of(tile.shape()) > mostShown && extent > 2 * edgeLength;
  position.emplace_back();
  auto printLine = [&](int64_t length) {
    Line line(emitter);
    auto addRow = [&](mlir::Value start) {
      llvm::SmallVector<mlir::Value> indices = position;
      indices.back() = emitter.sequence(start, length);
      line.row({tile.type, emitter.gather(tile.ir, indices, length)}, " ");
    };
    line.text("  [");
    line.list(position, ", ", [&](mlir::Value index) { line.scalar({DType::I64, index}); });
    line.text("] ");
    addRow(position.back());
    if (elides) {
      line.text(" ... ");
      addRow(integer(extent - length));
    }
    line.end();
  };
  auto printRange = [&](int64_t start, int64_t stop) {
    mlir::Value first = integer(start), end = integer(stop);
    auto loop = emitter.create<mlir::scf::ForOp>(first, end, integer(last ? lineLength : 1));
    mlir::OpBuilder::InsertionGuard guard(emitter.builder);
    emitter.builder.setInsertionPointToStart(loop.getBody());
    position.back() = loop.getInductionVar();
    last ? printLine(lineLength) : printElements(emitter, tile, position);
  };
  if (elides && !last) {
    printRange(0, edgeLength);
    Line gap(emitter);
    gap.text("  ...");
    gap.end();
    return printRange(extent - edgeLength, extent);
  }
  int64_t rest = elides ? edgeLength : last ? extent % lineLength : 0;
  int64_t whole = elides ? 0 : extent - rest;
  if (whole)
    printRange(0, whole);
  if (rest) {
    position.back() = integer(whole);
    printLine(rest);
  }
}

/// Adds the tiles that do not fit in the line to `below`.
void write(Emitter &emitter, Line &line, const Value &value, std::vector<Tile> &below) {
  if (const auto *words = value.as<std::string>()) {
    line.text(*words);
  } else if (const auto *tuple = value.as<Tuple>()) {
    line.text("(");
    line.list(*tuple, ", ", [&](const Value &item) { write(emitter, line, item, below); });
    line.text(")");
  } else if (const auto *type = value.as<DType>()) {
    line.text(nameOf(*type));
  } else if (value.is<None>()) {
    line.text("None");
  } else if (asNumeric(emitter, value).is<Number>()) {
    line.text(value.as<Number>()->spell());
  } else if (const Tile &tile = *value.as<Tile>(); tile.shape().empty()) {
    line.scalar(tile);
  } else if (tile.shape().size() == 1 && !tile::isNamed(tile.shape()[0]) &&
             tile.shape()[0] <= lineLength) {
    line.text("[");
    line.row(tile, ", ");
    line.text("]");
  } else {
    line.text(llvm::StringRef(describe(tile)).trim('`'));
    below.push_back(tile);
  }
}

} // namespace

Value print(Emitter &emitter, Arguments arguments) {
  if (emitter.inParallel())
    emitter.fail(Mistake::Call, "the rounds of a `parallel` loop have no order to `print` in; "
                                "store the value, and print that after the loop");
  Line line(emitter);
  std::vector<Tile> below;
  line.list(*arguments[0].as<Tuple>(), " ",
            [&](const Value &value) { write(emitter, line, value, below); });
  line.end();
  for (const Tile &tile : below) {
    if (emitter.inFunc())
      emitter.invokePrelude("_print_tensor", Value(tile));
    else
      printElements(emitter, tile, {});
  }
  return {};
}

} // namespace tilec::frontend
