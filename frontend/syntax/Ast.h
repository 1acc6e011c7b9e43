//===- Ast.h - A parsed file ----------------------------------------------===//
#pragma once

#include "frontend/syntax/Diagnostic.h"

#include <map>
#include <memory>
#include <optional>

namespace tilec::frontend {

struct Expr {
  enum class Kind {
    Omitted, ///< A part that the source leaves out, such as a slice's bound.
    Name,    ///< `text`
    Integer, ///< `text`, as it is spelt; likewise the next three.
    Float,
    Boolean,
    None,
    String,      ///< `text`, without its quotes and escapes.
    Tuple,       ///< `(operands...)` or `[operands...]`
    Unary,       ///< `text operand`
    Binary,      ///< `operand text operand`
    Logical,     ///< `operand and operand`, `operand or operand`
    Comparison,  ///< The first value, then a `Comparator` for each further one.
    Comparator,  ///< `text operand`
    Conditional, ///< The condition, then the two values.
    Attribute,   ///< `operand.text`
    Call,        ///< The callee, then its arguments.
    Keyword,     ///< `text = operand`
    Subscript,   ///< The base, then its subscripts.
    Slice,       ///< `lo:hi:step`
    Ellipsis,    ///< `...`
  };

  Kind kind = Kind::Omitted;
  Place place; ///< Of its operator, if it has one.
  std::string text;
  std::vector<Expr> operands;

  bool is(Kind other) const { return kind == other; }
};

struct Statement {
  enum class Kind {
    Evaluate, ///< One expression.
    Assign,   ///< The targets, then the value.
    Update,   ///< The target and the value; `text` is the operator, without its `=`.
    If,       ///< The condition. An `elif` is an `If` alone in `otherwise`.
    While,    ///< The condition.
    For,      ///< The variable, and what it runs over.
    Return,   ///< A value, or nothing.
    Assert,   ///< The condition; `text` is the message.
    Pass,
    Break,
    Continue,
  };

  Kind kind;
  Place place;
  std::string text;
  std::vector<Expr> exprs;
  std::vector<Statement> body, otherwise;
};

/// `f32`, or `T[M, N]`.
struct TypeExpr {
  Expr element; ///< A name.
  bool isTensor = false;
  std::vector<Expr> shape;
};

/// A compile-time parameter, an entry's argument or a helper's parameter.
struct Parameter {
  std::string name;
  Place place;
  std::string mode; ///< `out`, `inout` or nothing.
  std::optional<TypeExpr> type;
  Expr value; ///< The default.
};

/// How the compiler makes a func that gives the gradients of another, its *primal*. It takes the
/// primal's arguments first.
struct Derivation {
  std::string primal;
  std::vector<std::string> variables; ///< The arguments that get a gradient.
  /// For each of the primal's results, the argument that is its gradient, and the one that it is
  /// stored to. Either may be empty.
  std::vector<std::string> seeds, stored;
  bool splitsLogits = false; ///< So that a part of them can be saved.
};

struct Item {
  enum class Kind { Kernel, Func, Helper, Const, Import };

  Kind kind;
  Place place;
  std::string name;             ///< For an import, the path.
  std::vector<Expr> decorators; ///< Calls.
  std::vector<Parameter> parameters, arguments;
  std::vector<TypeExpr> results;
  std::vector<Statement> body;
  Expr value;                           ///< Of a constant.
  std::optional<Derivation> derivation; ///< It stands for a body.
};

/// The items of a file, and of all that it imports.
struct File {
  std::vector<std::shared_ptr<const Source>> sources; ///< The file's own is the first.
  std::vector<Item> items;
  std::map<std::string, size_t, std::less<>> positions; ///< In `items`, of all but imports.

  virtual ~File() = default;
  /// Reports a name that is taken.
  void add(Item item);
  virtual const Item *find(std::string_view name) const;
};

/// An expression on one line, as the language would spell it.
std::string spell(const Expr &expr);
std::string spell(const TypeExpr &type);

/// The tree, one node a line.
std::string dump(const File &file);

} // namespace tilec::frontend
