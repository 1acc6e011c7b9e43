//===- LayoutAttr.cpp - Layouts in the IR ---------------------------------===//
#include "dialects/sm/SmDialect.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

namespace tilec::sm {

static ParseResult parseDigits(AsmParser &parser, StringRef keyword, Digits &digits) {
  auto parseDigit = [&]() -> ParseResult {
    Digit &digit = digits.emplace_back();
    if (parser.parseOptionalKeyword("_") &&
        (parser.parseInteger(digit.axis) || parser.parseColon() ||
         parser.parseInteger(digit.stride)))
      return failure();
    return parser.parseOptionalStar() ? success() : parser.parseInteger(digit.radix);
  };
  return failure(parser.parseKeyword(keyword) ||
                 parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseDigit));
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  Layout layout;
  SMLoc location = parser.getCurrentLocation();
  if (parser.parseLess() || parseDigits(parser, "register", layout.registers) ||
      parseDigits(parser, "lane", layout.lanes) || parseDigits(parser, "warp", layout.warps) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<LayoutAttr>(location, parser.getContext(), layout);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  auto printDigits = [&](StringRef opening, const Digits &digits) {
    printer << opening << " [";
    llvm::interleaveComma(digits, printer, [&](const Digit &digit) {
      if (digit.copies())
        printer << "_";
      else
        printer << digit.axis << ":" << digit.stride;
      if (digit.radix != 2)
        printer << " * " << digit.radix;
    });
    printer << "]";
  };
  printDigits("<register", getValue().registers);
  printDigits(" lane", getValue().lanes);
  printDigits(" warp", getValue().warps);
  printer << ">";
}

LogicalResult LayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError, Layout layout) {
  if (countOf(layout.lanes) != warpSize)
    return emitError() << "a warp has 32 lanes, not " << countOf(layout.lanes);
  if (llvm::any_of(layout.registers, [](const Digit &digit) { return digit.copies(); }))
    return emitError() << "registers do not hold copies";
  auto digits = llvm::to_vector(llvm::concat<Digit>(layout.registers, layout.lanes, layout.warps));
  llvm::sort(digits, [](const Digit &a, const Digit &b) { return a.stride < b.stride; });
  llvm::SmallDenseMap<int, int64_t> reached;
  for (const Digit &digit : digits) {
    if (digit.copies())
      continue;
    int64_t &next = reached.try_emplace(digit.axis, 1).first->second;
    if (digit.stride != next || !llvm::isPowerOf2_64(next))
      return emitError() << "the digits of axis " << digit.axis << " do not count through it";
    next *= digit.radix;
  }
  return success();
}

const Layout &layoutOf(Type tile) {
  return cast<LayoutAttr>(cast<RankedTensorType>(tile).getEncoding()).getValue();
}

RankedTensorType withLayout(Type tile, const Layout &layout) {
  return cast<RankedTensorType>(tile).cloneWithEncoding(LayoutAttr::get(tile.getContext(), layout));
}

} // namespace tilec::sm
