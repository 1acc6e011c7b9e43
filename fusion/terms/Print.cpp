//===- Print.cpp - Formulas as text ---------------------------------------===//
#include "fusion/terms/Print.h"

#include "dialects/tile/TileDialect.h"
#include "fusion/terms/Sizes.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

constexpr size_t longestRepeated = 80;

class Printer {
public:
  explicit Printer(const Pool &pool) : pool(pool) {}

  std::string run(const Formula &formula) {
    auto ranges = llvm::map_to_vector(formula.axes, [&](Term axis) { return rangeOf(axis); });
    std::string text = ranges.empty() ? "once:\n" : "for " + llvm::join(ranges, ", ") + ":\n";
    std::vector<Term> terms = formula.terms();
    DenseMap<Term, int> uses;
    for (Term term : terms)
      for (Term operand : llvm::drop_begin(term->operands, term->kind == Kind::Write ? 3 : 0))
        ++uses[operand];
    int count = 0;
    for (Term term : terms) {
      std::string spelled = spellingOf(term);
      if (llvm::is_contained(formula.effects, term)) {
        text += "  " + spelled + "\n";
      } else if (uses[term] > 1 && (term->reads || spelled.size() > longestRepeated)) {
        texts[term] = "%" + std::to_string(count++);
        text += "  " + texts[term] + " = " + spelled + "\n";
      } else {
        texts[term] = spelled;
      }
    }
    return text;
  }

private:
  std::string nameOf(Term axis) {
    std::string &name = texts[axis];
    if (name.empty()) {
      std::string extent = spell(pool, axis->extent());
      std::string stem = llvm::all_of(extent, llvm::isAlpha) ? StringRef(extent).lower() : "i";
      name = stem;
      for (int serial = 1; !taken.insert(name).second; ++serial)
        name = stem + std::to_string(serial);
    }
    return name;
  }

  std::string rangeOf(Term axis) {
    std::string text = nameOf(axis) + " < " + spell(pool, axis->extent());
    return axis->part() ? text + " in split " + nameOf(axis->part()) : text;
  }

  std::string listOf(ArrayRef<Term> terms) {
    return llvm::join(llvm::map_range(terms, [&](Term term) { return texts.at(term); }), ", ");
  }

  std::string placeOf(Term access) {
    return spellTensor(pool, pool.tensorOf(access)) + "[" + listOf(access->indices()) + "]";
  }

  std::string mapOf(Term term) {
    const char *sign = term->is<arith::AddIOp>()         ? " + "
                       : term->is<arith::SubIOp>()       ? " - "
                       : term->is<arith::MulIOp>()       ? " * "
                       : term->is<arith::FloorDivSIOp>() ? " // "
                                                         : nullptr;
    if (sign)
      return "(" + texts.at((*term)[0]) + sign + texts.at((*term)[1]) + ")";
    StringRef name =
        term->is<arith::CmpIOp>() ? stringifyEnum(term->predicate()) : term->name.strref();
    return name.substr(name.find('.') + 1).str() + "(" + listOf(term->operands) + ")";
  }

  std::string spellingOf(Term term) {
    auto along = [&](StringRef name) {
      return llvm::formatv("{0}({1}: {2})", name,
                           term->binds() ? rangeOf(term->axis()) : nameOf(term->axis()),
                           listOf(ArrayRef(term->operands).drop_front()))
          .str();
    };
    if (term->kind == Kind::Input || (term->type && isKnownAtLaunch(term)))
      return term->kind == Kind::Map ? "(" + spell(pool, term) + ")" : spell(pool, term);
    switch (term->kind) {
    case Kind::Constant:
      return llvm::to_string(llvm::format("%g", term->real().value_or(0)));
    case Kind::Axis:
      return nameOf(term);
    case Kind::Map:
      return mapOf(term);
    case Kind::Read:
      return placeOf(term);
    case Kind::Reduce:
      return along(stringifyEnum(term->reduction()));
    case Kind::Product:
      return along("product");
    case Kind::FinalMax:
      return along("final_max");
    case Kind::RunningMax:
      return along("running_max");
    case Kind::Scan:
      return along("scan" + std::to_string(term->number));
    case Kind::Inside:
    case Kind::First:
      return (term->kind == Kind::First ? "first(" : "inside(") + nameOf(term->axis()) + ")";
    case Kind::Write:
      return (term->isAtomic() ? "atomic " : "") + placeOf(term) + " = " + texts.at(term->value()) +
             (term->mask()->integer() == 1 ? "" : " if " + texts.at(term->mask()));
    case Kind::Debug:
      return (isa<tile::PrintOp>(term->op) ? "print " : "assert ") + listOf(term->operands);
    case Kind::Input:
    case Kind::Domain:
      break;
    }
    return "";
  }

  const Pool &pool;
  DenseMap<Term, std::string> texts;
  llvm::StringSet<> taken;
};

} // namespace

std::string print(const Pool &pool, const Formula &formula) { return Printer(pool).run(formula); }

} // namespace tilec::fusion
