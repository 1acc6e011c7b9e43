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
#include <set>

namespace tilec::frontend {

/// Whether control has left. Structured IR has no jumps, so `break`, `continue` and `return` set
/// these flags, and what follows runs only while they are false. Each is a number until a run-time
/// branch makes it a `bool` scalar.
// NOLINTNEXTLINE(bugprone-exception-escape): as for `Value`.
struct Exits {
  Value skips = Number{false};   ///< By any of the three: the rest of the block does not run.
  Value breaks = Number{false};  ///< By `break` or `return`: nor does another iteration.
  Value returns = Number{false}; ///< By `return`.
  std::optional<Value> result;   ///< What is returned, wherever `returns` is true.
};

/// Whether one of those flags is `value` on every path.
inline bool isAlways(const Value &flag, bool value) {
  return flag.is<Number>() && flag.as<Number>()->integer() == value;
}

class Checker {
public:
  /// Throws a `Diagnostic`, `Diagnostics`, or an `Error` for a wrong definition.
  static Instance check(mlir::MLIRContext &context, const File &file, const File &prelude,
                        Language language, const Item &entry, const EntryOutline &outline,
                        const manifest::Definitions &definitions,
                        const Checker *launcher = nullptr);

private:
  Checker(mlir::MLIRContext &context, const File &file, const File &prelude, Language language,
          WeakFloats::Sites wide)
      : emitter(context, instance, *file.sources[0], *prelude.sources[0], language,
                std::move(wide)),
        file(file), prelude(prelude) {}

  Instance instantiate(const Item &entry, const EntryOutline &outline,
                       const manifest::Definitions &definitions);

  using Scope = std::map<std::string, Value, std::less<>>;
  using Block = llvm::ArrayRef<Statement>;
  using Thunk = llvm::function_ref<Value()>;

  using Names = std::set<std::string>;
  using Action = llvm::function_ref<void()>;

  /// A loop whose body is being checked.
  struct Loop {
    bool hasBreak = false, hasContinue = false;
    Names lost; ///< Variables that have no fitting value at some `break` or `continue`.
  };

  /// One entry, inlined helper or constant that is being evaluated.
  struct Frame {
    const Item *item;
    const Frame *caller = nullptr;
    Scope variables;
    Loop *loop = nullptr; ///< The innermost.
    Exits exits;
    std::optional<std::vector<Tile>> reads; ///< The scalars read so far by a slice's bounds.
    std::vector<const Tensor *> results;    ///< Of a func. Only the entry's are in memory.
    const Statement *statement = nullptr;   ///< The innermost that is being checked.
    bool isDiscarded = false;               ///< The call is a whole statement.
    /// Parameters that named a written tensor until they were assigned here, and are unread since.
    std::map<std::string, std::pair<Place, std::string>> unread;
  };

  /// What tells two instances of the kernels that a func launches apart.
  struct KernelKey {
    const Item *item;
    manifest::Definitions definitions;
    std::vector<bool> areTensors;

    bool operator==(const KernelKey &) const = default;
  };

  /// Thrown for a mistake that only follows from one that has been recorded.
  struct Consequence {};

  /// While it lives, mistakes and IR belong to `place`. It also bounds recursion and work.
  class Step {
  public:
    Step(Checker &checker, Place place);

  private:
    llvm::SaveAndRestore<Place> place;
    llvm::SaveAndRestore<int> depth;
  };

  // Entry.cpp
  void declareSignature(const EntryOutline &outline, const manifest::Definitions &definitions);
  manifest::Value asSetting(const std::string &name, const Value &value);
  manifest::Value bindParameter(const Parameter &parameter,
                                const manifest::Definitions &definitions);
  /// Gives the argument of the entry's block, or null for one that is `absent`.
  mlir::Value declareArgument(const Parameter &parameter, const ArgumentOutline &outline,
                              bool absent);
  void declareDimension(const std::string &name, const manifest::Definitions &definitions);
  void fixDimension(const std::string &name, const manifest::Value &value);
  const Tensor &makeView(const TypeExpr &type, const ArgumentOutline &outline, int index,
                         mlir::Value pointer);
  manifest::Expr launchInteger(const Expr &expr, const Value &value, const std::string &what);
  void checkDimensionsAreBound();

  // Funcs.cpp
  /// Evaluates `expr`, but leaves a tensor that it names unread.
  Value refer(const Expr &expr);
  /// In a func, all the elements of a tensor. Any other value is its own.
  Value read(const Value &value);
  /// A tensor that is not in memory.
  const Tensor *hold(const std::string &name, const Tile &contents, manifest::Mode mode);
  /// What a variable holds once it is given `value`: in a func, `zeros` makes a temporary.
  Value named(const std::string &name, const Value &value);
  [[noreturn]] void failBranch();
  void executeWhileNow(const Statement &statement);
  /// Gives `value` the declared types. The entry also stores it to its results.
  Value returnFromFunc(const Value &value);
  void checkFuncReturned();

  // EntryCalls.cpp
  manifest::Definitions evaluateSettings(const EntryOutline &outline,
                                         llvm::ArrayRef<Expr> settings);
  /// Evaluates an entry's argument. A tensor, or a part of one, gives a `Selection`.
  Value evaluatePassed(const Expr &actual);
  Value callEntry(const Item &callee, llvm::ArrayRef<Expr> settings,
                  llvm::ArrayRef<std::optional<Value>> given);
  // The rest run in the callee's frame.
  /// Checks all but the extents, and binds a scalar.
  Value matchArgument(const Parameter &parameter, const std::optional<Value> &given);
  void bindDimensions(const EntryOutline &outline, llvm::ArrayRef<Value> values);
  /// A tensor of `type` that is nowhere yet.
  Tensor declared(const std::string &name, const TypeExpr &type, manifest::Mode mode);
  void matchExtents(const Parameter &parameter, const Value &value);
  Value inlineFunc(const EntryOutline &outline, llvm::ArrayRef<Value> values);
  void launchKernel(EntryOutline outline, manifest::Definitions definitions,
                    llvm::ArrayRef<Value> values);
  tile::KernelOp instantiateKernel(const EntryOutline &outline,
                                   const manifest::Definitions &definitions);

  // Decorators.cpp
  void applyDecorator(const Expr &decorator);
  void applyGrid(llvm::ArrayRef<Expr> extents);
  void applyHint(const Expr &setting);
  void listCandidates(const Expr &setting);
  int hintValue(const std::string &name, const Value &value);

  // Names.cpp
  Value lookUp(const std::string &name);
  /// The item that `name` means here, if any.
  const Item *findItem(const std::string &name) const;
  bool isDeclared(const std::string &name) const;
  /// Explains `tl.load` and its like, if `expr` is such.
  void rejectModule(const Expr &expr);
  Value attribute(const Value &base, const std::string &name);

  // Expressions.cpp
  Value evaluate(const Expr &expr);
  /// `a if c else b`, which may give a tensor unread.
  Value conditional(llvm::ArrayRef<Expr> operands);
  Value makeTuple(llvm::ArrayRef<Expr> items);
  Value operate(std::string_view op, const Value &a, const Value &b);
  Value compare(const Value &left, llvm::ArrayRef<Expr> comparators);
  /// A scalar as a `bool`, which is a number if `value` is.
  Value truthOf(const Value &value);
  /// The same for what chooses between values, which in a `combine` helper may be a tile.
  Value choiceOf(const Value &value);

  // Calls.cpp
  Value call(const Expr &expr);
  /// Calls `target`. The arguments' values are `given`, if any are, or else those of `actuals`.
  /// `settings` stand in square brackets after an entry's name.
  Value call(const Value &target, const std::string &name, llvm::ArrayRef<Expr> actuals,
             llvm::ArrayRef<Value> given = {}, llvm::ArrayRef<Expr> settings = {});
  Value evaluateElements(const Expr &actual, std::string_view callee);
  Value callHelper(const Item &helper, llvm::ArrayRef<std::optional<Value>> values);
  /// Checks `value` against its parameter's type, and binds the new names in that type.
  Value matchType(const Parameter &parameter, Value value);
  /// Runs `body` in a new frame for `item`, which is a helper, a constant or an entry that is
  /// called.
  Value enter(const Item &item, Thunk body);

  // Subscripts.cpp
  /// A `Selection` if the base is a tensor, and otherwise the value. In a func, any tile counts as
  /// a tensor if the result is to stay `unread`.
  Value subscript(const Expr &expr, bool unread = false, bool mayLeave = false);
  /// In a func the subscripts must stay inside the tensor, unless they `mayLeave` it.
  Selection accessTensor(const Tensor &tensor, llvm::ArrayRef<Expr> subscripts, bool paired,
                         bool mayLeave = false);
  Tile position(const Expr &expr, const Tensor &tensor, size_t axis);
  /// The positions, and the first of them.
  std::pair<Tile, Tile> slice(const Expr &expr, const Tensor &tensor, size_t axis, int64_t &step);
  /// `value`, or the earlier read in the same slice's bounds that must be equal to it.
  Value reuseRead(const Value &value);
  Value subscriptTile(const Tile &tile, const Expr &expr);
  Value subscriptTuple(const Tuple &tuple, llvm::ArrayRef<Expr> subscripts);

  // Statements.cpp
  void execute(Block block);
  void execute(const Statement &statement);
  /// Records a mistake in one of the entry's statements, so that the next can be checked.
  void executeOrRecord(const Statement &statement);
  void executeExit(const Statement &statement);
  void assign(const Expr &target, const Value &value);
  /// These two find a helper's `p -= x` that was meant as `p[...] -= x`: nothing uses its value.
  void noteRead(const std::string &name);
  void checkUpdatesAreRead();
  void update(const Statement &statement);
  Selection destination(const Expr &target);
  void checkAssertion(const Statement &statement);
  /// Checks `truth` as early as can be: now, at launch, or on the device.
  void require(const Value &truth, const std::string &message, bool atTop = false);

  // Branches.cpp
  Value choose(const Value &condition, Thunk ifTrue, Thunk ifFalse);
  void executeIf(const Statement &statement);
  /// Runs `rest`, which may assign to `names`, where control has not left.
  void unlessSkipped(const Names &names, Action rest);
  /// Emits both arms, and merges what they do to `names` and to the frame's exits.
  void branchOn(const Tile &condition, const Names &names, Action ifTrue, Action ifFalse);

  // Loops.cpp
  void executeFor(const Statement &statement);
  void executeRange(const Statement &statement, llvm::ArrayRef<Value> bounds);
  void executeUnrolled(const Statement &statement, llvm::ArrayRef<Value> bounds);
  void executeWhile(const Statement &statement);
  /// Emits the body of `op`, an `scf.for` or an `scf.while`, and goes on after it. One that is
  /// `endless` has a condition that is always true.
  void finishLoop(mlir::Operation *op, const Statement &statement, const Scope &carried,
                  bool endless);
  /// Where the paths that a `break` or a `continue` took join the others again.
  void endIteration();

  Instance instance;
  Emitter emitter;
  const File &file, &prelude;
  std::deque<Tensor> tensors;
  std::vector<std::pair<KernelKey, tile::KernelOp>> kernels;
  Frame *frame = nullptr;
  int depth = 0, steps = 0;
  bool combining = false; ///< In a `combine` helper: written for scalars, but run on tiles.
  Diagnostics mistakes;
  Names spoiled; ///< Variables of the entry that a statement with a mistake assigns to.
};

} // namespace tilec::frontend
