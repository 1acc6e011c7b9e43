//===- Funcs.h - A func's names and results -------------------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

/// Evaluates `expr`, but leaves a tensor that it names unread.
Value refer(Context &context, const Expr &expr);
/// In a func, all the elements of a tensor. Any other value is its own.
Value read(Context &context, const Value &value);
/// A tensor that is not in memory.
const Tensor *hold(Context &context, const std::string &name, const Tile &contents,
                   manifest::Mode mode);
/// What a variable holds once it is given `value`: in a func, `zeros` makes a temporary.
Value named(Context &context, const std::string &name, const Value &value);
[[noreturn]] void failBranch(Context &context);
/// Gives `value` the declared types. The entry also stores it to its results.
Value returnFromFunc(Context &context, const Value &value);
void checkFuncReturned(Context &context);

} // namespace tilec::frontend
