//===- Context.h - What checking one entry keeps track of -----------------===//
//
//
// The checker runs the program at compile time. What is known then (numbers,
// types, tuples, helpers) is computed, and what is not leaves IR behind:
//
//   rows = program_id(0) * BM + arange(BM)     # BM is 64
//
// binds `rows` to an `int[64]` and emits the ops that compute it. So a helper
// is checked anew at each call, and a branch that is not taken is not checked.
//
// Each family of constructs is a file of functions that take the `Context`, and its
// header has just those that other families call. Entry.h is where it all starts.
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

using Scope = std::map<std::string, Value, std::less<>>;
using Names = std::set<std::string>;
using Thunk = llvm::function_ref<Value()>;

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

/// A call of a helper that has a `@gradient`.
struct RuleCall {
  const Item *helper;
  Value arguments, result;
};

/// Thrown for a mistake that only follows from one that has been recorded.
struct Consequence {};

struct Sightings;

struct Context {
  Context(mlir::MLIRContext &ir, const File &file, const File &prelude, Language language,
          WeakFloats::Sites wide)
      : emitter(ir, instance, *file.sources[0], *prelude.sources[0], language, std::move(wide)),
        file(file), prelude(prelude) {}

  Instance instance;
  Emitter emitter;
  const File &file, &prelude;
  std::deque<Tensor> tensors;
  std::vector<std::pair<KernelKey, tile::KernelOp>> kernels;
  std::vector<RuleCall> rules; ///< As `tile.redirect` numbers them.
  std::map<const Item *, bool> usersOfGrad;
  Frame *frame = nullptr;
  int depth = 0, steps = 0;
  bool combining = false;         ///< In a `combine` helper: written for scalars, but run on tiles.
  Sightings *sightings = nullptr; ///< Only for an editor.
  Diagnostics mistakes;
  Names spoiled; ///< Variables of the entry that a statement with a mistake assigns to.
};

/// While it lives, mistakes and IR belong to `place`. It also bounds recursion and work.
class Step {
public:
  Step(Context &context, Place place);

private:
  llvm::SaveAndRestore<Place> place;
  llvm::SaveAndRestore<int> depth;
};

/// Runs `body` in a new frame for `item`, which is a helper, a constant or an entry that is
/// called.
Value enter(Context &context, const Item &item, Thunk body);

} // namespace tilec::frontend
