//===- Variables.h - What run-time control flow does to a variable --------===//
#pragma once

#include "frontend/check/Types.h"

#include <set>

namespace tilec::frontend {

/// Every name that `statements` may assign to.
std::set<std::string> assignedNames(llvm::ArrayRef<Statement> statements);

/// Gives each number and weak float in `value` its default type, which it keeps from here on.
void settle(Emitter &emitter, Value &value);

/// Makes `value` a run-time stand-in for `model` by typing its numbers as `model`'s scalars are.
/// False if the two still differ in a type, a shape or a compile-time part.
bool conform(Emitter &emitter, Value &value, const Value &model);

/// What to add to a message where `a` and `b` do not conform, if a cast would mend that.
std::string adviceToConform(const Value &a, const Value &b);

/// The typed values in `value`, in order.
llvm::SmallVector<Tile *> tilesOf(Value &value);

/// What a variable becomes when only some paths assign to it.
inline const Unset notAlwaysSet{Mistake::Unset, "is not set on every path that leads here"};

} // namespace tilec::frontend
