//===- Emitter.h - Builds IR at a place in the source ---------------------===//
//
// Everything here takes scalars and tiles alike, and broadcasts as NumPy does.
// Operations on scalars are folded as they are built, which is how a typed
// value such as `N // 2` under `-D N=64` is known at compile time.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/tile/TileDialect.h"
#include "frontend/Frontend.h"
#include "frontend/check/Equalities.h"
#include "frontend/check/Value.h"
#include "frontend/check/WeakFloats.h"

#include "mlir/IR/Builders.h"

namespace tilec::frontend {

namespace arith = mlir::arith;

constexpr size_t maxRank = 8;

/// What is known so far of the func that is being checked. It ends up in the attributes of `op`.
struct FuncDraft {
  /// A named extent; see Extents.h.
  struct Extent {
    Symbol value; ///< It may be negative.
    Symbol size;  ///< The number of elements.
  };

  /// A round's number, or a ragged length; see Ragged.h.
  struct Count {
    mlir::Value ir;
    Symbol bound; ///< Known at launch, and at least as large.
    std::string text;
    mlir::Value low = {}, high = {}; ///< If a slice has made it: its bounds, as they were given.
    int64_t axis = 0, extent = 0;    ///< And the extents of the axis and of the slice.
  };

  tile::FuncOp op;
  tile::ParallelOp loop; ///< The one that is being checked, if any.
  std::vector<Count> counts;
  std::vector<manifest::Operand> inputs;
  std::vector<Extent> extents;
  std::vector<manifest::Temporary> temporaries;
  Equalities asserted;
};

class Emitter {
public:
  Emitter(mlir::MLIRContext &context, Instance &instance, const Source &source,
          const Source &prelude, Language language, WeakFloats::Sites wide)
      : builder(&context), instance(instance), language(language), weak(*this, std::move(wide)),
        source(source), prelude(prelude) {}

  mlir::OpBuilder builder;
  Instance &instance;
  const Language language;
  mlir::Block *entry = nullptr;
  std::optional<FuncDraft> func;
  Place place;               ///< Of the construct that is being checked.
  mlir::LocationAttr caller; ///< Where the helper that is being inlined was called, if one is.
  /// Calls a helper or a built-in, for the built-ins that take one.
  std::function<Value(const Value &callee, llvm::ArrayRef<Value> arguments)> invoke;
  /// Calls a helper of the prelude.
  std::function<Value(const std::string &name, llvm::ArrayRef<Value> arguments)> invokePrelude;
  WeakFloats weak;
  /// In a func, what the conditional expressions around `place` need, if the launcher can tell.
  std::vector<manifest::Expr> guards;
  /// The loads, stores, atomics and gathers that have indices to check.
  llvm::MapVector<mlir::Operation *, std::vector<IndexCheck>> unchecked;

  /// Whether a gradient may pass through what is emitted.
  bool differentiates = false;
  /// Marks where the func or the rule that is being inlined starts. No `grad` looks further back.
  mlir::Value callStart;

  bool inPrelude() const { return place.source == &prelude; }
  bool inFunc() const { return func.has_value(); }
  bool inParallel() const { return func && func->loop; }
  /// Whether this is the user's own code, in a language that refuses lost elements and updates.
  bool isStrict() const { return language >= Language::Checked && !inPrelude(); }
  /// How many times a kernel's limits on unrolled size apply. A func may be a whole model.
  int room() const { return inFunc() ? 8 : 1; }

  [[noreturn]] void fail(Mistake kind, std::string message) const;
  /// Reports that the entry has more than `limit` once it is unrolled and inlined.
  [[noreturn]] void failSize(const std::string &limit) const;

  /// Adds `condition` to what the launcher checks.
  void requireAtLaunch(const manifest::Expr &condition, const std::string &message);
  /// Brings the func's attributes up to date.
  void describeFunc();
  std::string spell(llvm::ArrayRef<int64_t> shape) const;

  mlir::Location location();
  /// The line that is being checked or, if that is in another file, the line of the outermost call.
  int line();
  /// A new argument of the entry's block. A func notes that `operand` gives it.
  mlir::Value addInput(mlir::Type type, const manifest::Operand &operand);
  /// The same for a func, unless there is one already.
  mlir::Value input(mlir::Type type, const manifest::Operand &operand);
  mlir::Type irType(DType type);
  /// A scalar's type if `shape` is empty. Every tile's shape is checked here.
  mlir::Type irType(mlir::Type element, llvm::ArrayRef<int64_t> shape);

  template <typename OpType, typename... Arguments>
  OpType create(Arguments &&...arguments) {
    countOperation();
    return OpType::create(builder, location(), std::forward<Arguments>(arguments)...);
  }

  /// An elementwise op whose result has its operands' type.
  template <typename OpType, typename... Operands>
  mlir::Value map(Operands... operands) {
    llvm::SmallVector<mlir::Value> values = broadcastAll({operands...});
    return fold(create<OpType>(mlir::TypeRange(values.back().getType()), mlir::ValueRange(values)));
  }

  /// An elementwise op that changes the element type.
  template <typename OpType>
  mlir::Value convert(mlir::Value value, DType to) {
    return fold(create<OpType>(irType(irType(to), tile::shapeOf(value.getType())), value));
  }

  mlir::Value compare(arith::CmpIPredicate predicate, mlir::Value a, mlir::Value b);
  mlir::Value compare(arith::CmpFPredicate predicate, mlir::Value a, mlir::Value b);
  mlir::Value select(mlir::Value condition, mlir::Value a, mlir::Value b);

  /// A scalar constant. An integer wraps, and a float rounds.
  mlir::Value constant(DType type, const Number &number);
  mlir::Value constant(DType type, int64_t integer) { return constant(type, Number::of(integer)); }
  /// Zeros of the type and shape of `model`.
  mlir::Value zerosLike(mlir::Value model);
  /// Each element's coordinate along `axis`, as `int`.
  mlir::Value coordinates(llvm::ArrayRef<int64_t> shape, int64_t axis);
  /// `first`, `first + step` and so on, as `int`.
  mlir::Value sequence(mlir::Value first, int64_t length, int64_t step = 1);

  Shape broadcastShape(llvm::ArrayRef<int64_t> a, llvm::ArrayRef<int64_t> b);
  mlir::Value broadcast(mlir::Value value, llvm::ArrayRef<int64_t> shape);
  mlir::Value reshape(mlir::Value value, llvm::ArrayRef<int64_t> shape);
  /// The elements of a tile at `indices`, each of which is a scalar or has the result's `shape`.
  mlir::Value gather(mlir::Value source, llvm::ArrayRef<mlir::Value> indices,
                     llvm::ArrayRef<int64_t> shape);

  /// `value`, whose gradient goes to `target` instead; or nowhere, if that is null.
  mlir::Value redirect(mlir::Value value, mlir::Value target);

  /// The formula of a scalar, which is at worst an unknown; none for a tile.
  Symbol symbolOf(const Tile &tile);

private:
  void countOperation();
  llvm::SmallVector<mlir::Value> broadcastAll(llvm::ArrayRef<mlir::Value> values);
  mlir::Value fold(mlir::Operation *op);

  const Source &source, &prelude;
  int operations = 0;
  llvm::DenseMap<mlir::Value, int> unknowns;
};

/// The unknowns below this are `program_id` and `num_programs`, which are the same at every call.
constexpr int gridUnknowns = 6;

} // namespace tilec::frontend
