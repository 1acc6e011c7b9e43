//===- Ast.cpp - Prints a parsed file -------------------------------------===//
#include "frontend/syntax/Ast.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

namespace tilec::frontend {
namespace {

using enum Expr::Kind;

std::string spellAll(llvm::ArrayRef<Expr> exprs, llvm::StringRef separator) {
  return llvm::join(llvm::map_range(exprs, [](const Expr &each) { return spell(each); }),
                    separator);
}

/// `expr` as an operand, in parentheses if it has an operator of its own.
std::string nested(const Expr &expr) {
  bool loose = llvm::is_contained({Unary, Binary, Logical, Comparison, Conditional}, expr.kind);
  return loose ? "(" + spell(expr) + ")" : spell(expr);
}

class Dumper {
public:
  explicit Dumper(std::string &text) : out(text) {}

  void print(const Item &item) {
    constexpr std::array names = {"kernel", "func", "def", "const", "import"};
    line(0, names[int(item.kind)], item.name, item.place);
    print(1, item.decorators);
    for (const Parameter &parameter : item.parameters)
      print("parameter", parameter);
    for (const Parameter &argument : item.arguments)
      print(argument.mode.empty() ? "argument" : argument.mode + " argument", argument);
    for (const TypeExpr &result : item.results)
      print(1, result);
    if (!item.value.is(Omitted))
      print(1, item.value);
    print(1, item.body);
  }

private:
  void line(int depth, llvm::StringRef kind, llvm::StringRef text, Place place) {
    out.indent(2 * depth) << kind << (text.empty() ? "" : " ");
    out.write_escaped(text);
    if (place.source)
      out << " <" << place.line << ":" << place.column << ">";
    out << "\n";
  }

  template <typename Node>
  void print(int depth, const std::vector<Node> &nodes) {
    for (const Node &node : nodes)
      print(depth, node);
  }

  void print(llvm::StringRef kind, const Parameter &parameter) {
    line(1, kind, parameter.name, parameter.place);
    if (parameter.type)
      print(2, *parameter.type);
    if (!parameter.value.is(Omitted))
      print(2, parameter.value);
  }

  void print(int depth, const TypeExpr &type) {
    line(depth, type.isTensor ? "tensor" : "scalar", type.element.text, type.element.place);
    print(depth + 1, type.shape);
  }

  void print(int depth, const Statement &statement) {
    constexpr std::array names = {"evaluate", "assign", "update", "if",    "while",   "for",
                                  "return",   "assert", "pass",   "break", "continue"};
    line(depth, names[int(statement.kind)], statement.text, statement.place);
    print(depth + 1, statement.exprs);
    print(depth + 1, statement.body);
    if (!statement.otherwise.empty())
      line(depth, "else", "", {});
    print(depth + 1, statement.otherwise);
  }

  void print(int depth, const Expr &expr) {
    constexpr std::array names = {"omitted", "name",       "integer",    "float",       "boolean",
                                  "none",    "string",     "tuple",      "unary",       "binary",
                                  "logical", "comparison", "comparator", "conditional", "attribute",
                                  "call",    "keyword",    "subscript",  "slice",       "ellipsis"};
    line(depth, names[int(expr.kind)], expr.text, expr.place);
    print(depth + 1, expr.operands);
  }

  llvm::raw_string_ostream out;
};

} // namespace

void File::add(Item item) {
  if (item.kind != Item::Kind::Import && !positions.emplace(item.name, items.size()).second)
    throw Diagnostic{Mistake::Duplicate,
                     item.place,
                     quote(item.name) + " is declared twice",
                     {{find(item.name)->place, "it is first declared here"}}};
  items.push_back(std::move(item));
}

const Item *File::find(std::string_view name) const {
  auto found = positions.find(name);
  return found == positions.end() ? nullptr : &items[found->second];
}

std::string spell(const Expr &expr) {
  llvm::ArrayRef<Expr> parts = expr.operands;
  switch (expr.kind) {
  case String:
    return '"' + expr.text + '"';
  case Tuple:
    return "[" + spellAll(parts, ", ") + "]";
  case Unary:
    return expr.text + (expr.text == "not" ? " " : "") + nested(parts[0]);
  case Binary:
  case Logical:
    return nested(parts[0]) + " " + expr.text + " " + nested(parts[1]);
  case Comparison:
    return (parts[0].is(Binary) ? spell(parts[0]) : nested(parts[0])) + " " +
           spellAll(parts.drop_front(), " ");
  case Comparator:
    return expr.text + " " + (parts[0].is(Binary) ? spell(parts[0]) : nested(parts[0]));
  case Conditional:
    return nested(parts[1]) + " if " + nested(parts[0]) + " else " + nested(parts[2]);
  case Attribute:
    return nested(parts[0]) + "." + expr.text;
  case Call:
    return nested(parts[0]) + "(" + spellAll(parts.drop_front(), ", ") + ")";
  case Keyword:
    return expr.text + "=" + spell(parts[0]);
  case Subscript:
    return nested(parts[0]) + "[" + spellAll(parts.drop_front(), ", ") + "]";
  case Slice:
    return spellAll(parts.drop_back(parts[2].is(Omitted)), ":");
  case Ellipsis:
    return "...";
  default:
    return expr.text;
  }
}

std::string spell(const TypeExpr &type) {
  return type.element.text + (type.isTensor ? "[" + spellAll(type.shape, ", ") + "]" : "");
}

std::string dump(const File &file) {
  std::string text;
  Dumper dumper(text);
  for (const Item &item : file.items)
    dumper.print(item);
  return text;
}

} // namespace tilec::frontend
