//===- Checker.h - Checks an entry and emits it, in one walk --------------===//
//
// The checker runs the program at compile time. What is known then (numbers,
// types, tuples, helpers) is computed, and what is not leaves IR behind:
//
//   rows = program_id(0) * BM + arange(BM)     # BM is 64
//
// binds `rows` to an `int[64]` and emits the ops that compute it. So a helper
// is checked anew at each call, and a branch that is not taken is not checked.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/Frontend.h"
#include "frontend/check/Operators.h"

#include "llvm/Support/SaveAndRestore.h"

#include <deque>

namespace tilec::frontend {

class Checker {
public:
  Checker(mlir::MLIRContext &context, const File &file, const File &prelude)
      : emitter(context, *file.source), file(file), prelude(prelude) {}

  /// Throws a `Diagnostic`, or an `Error` for a wrong definition.
  Instance instantiate(const Item &entry, const EntryOutline &outline,
                       const manifest::Definitions &definitions);

private:
  using Scope = std::map<std::string, Value, std::less<>>;
  using Block = llvm::ArrayRef<Statement>;
  using Thunk = llvm::function_ref<Value()>;

  /// One entry, inlined helper or constant that is being evaluated.
  struct Frame {
    const Item *item;
    const Frame *caller = nullptr;
    Scope variables;
    int runTimeBlocks = 0;       ///< Run-time branches and loops that are open in this frame.
    std::optional<Value> result; ///< Set by `return`, which ends the frame.
  };

  /// While it lives, mistakes and IR belong to `place`. It also bounds recursion and work.
  class Step {
  public:
    Step(Checker &checker, Place place);

  private:
    llvm::SaveAndRestore<Place> place;
    llvm::SaveAndRestore<int> depth;
  };

  // Entry.cpp
  void bindParameter(const Parameter &parameter, const manifest::Definitions &definitions);
  void declareArgument(const Parameter &parameter, const ArgumentOutline &outline, bool absent);
  void declareDimension(const std::string &name, const manifest::Definitions &definitions);
  void makeView(const Parameter &parameter, const ArgumentOutline &outline,
                manifest::Argument &argument, mlir::Value pointer);
  manifest::Expr launchInteger(const Expr &expr, const Value &value, const std::string &what);
  void checkDimensionsAreBound();
  void applyDecorator(const Expr &decorator);

  // Expressions.cpp
  Value evaluate(const Expr &expr);
  Value lookUp(const std::string &name);
  Value makeTuple(llvm::ArrayRef<Expr> items);
  Value operate(std::string_view op, const Value &a, const Value &b);
  Value compare(const Value &left, llvm::ArrayRef<Expr> comparators);
  Value attribute(const Value &base, const std::string &name);
  /// A scalar as a `bool`, which is a number if `value` is.
  Value truthOf(const Value &value);

  // Calls.cpp
  Value call(const Expr &expr);
  Value callBuiltin(const Builtin &builtin, llvm::ArrayRef<Expr> actuals);
  Value callHelper(const Item &helper, llvm::ArrayRef<Expr> actuals);
  /// Runs `body` in a new frame for `item`, which is a helper or a constant.
  Value enter(const Item &item, Thunk body);

  // Subscripts.cpp
  /// An `Access` if the base is a tensor, and otherwise the value.
  Value subscript(const Expr &expr);
  Access accessTensor(const Tensor &tensor, llvm::ArrayRef<Expr> subscripts, bool paired);
  Tile position(const Expr &expr, const Tensor &tensor, size_t axis);
  Tile slice(const Expr &expr, const Tensor &tensor, size_t axis);
  Value subscriptTile(const Tile &tile, const Expr &expr);
  Value subscriptTuple(const Tuple &tuple, llvm::ArrayRef<Expr> subscripts);

  // Statements.cpp
  void execute(Block block);
  void execute(const Statement &statement);
  void assign(const Expr &target, const Value &value);
  void update(const Statement &statement);
  Access destination(const Expr &target);
  void checkAssertion(const Statement &statement);

  // Branches.cpp
  Value choose(const Value &condition, Thunk ifTrue, Thunk ifFalse);
  void executeIf(const Statement &statement);

  // Loops.cpp
  void executeFor(const Statement &statement);
  void executeRange(const Statement &statement, llvm::ArrayRef<Value> bounds);
  void executeWhile(const Statement &statement);
  /// Runs a loop's body, and returns the IR of the variables that it carries round.
  llvm::SmallVector<mlir::Value> executeBody(Block body, const Scope &carried);

  Emitter emitter;
  const File &file, &prelude;
  Instance instance;
  std::deque<Tensor> tensors;
  mlir::Block *entryBlock = nullptr;
  Frame *frame = nullptr;
  int depth = 0, steps = 0;
};

} // namespace tilec::frontend
