//===- Sightings.h - What the checker has seen at each place --------------===//
//
// An editor shows these on hover. A helper or an unrolled loop is checked many
// times, so one place may have several values.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

struct Sighting {
  /// Such as `x: f32[M, N]`, and then `x[i, :]: f32[N]`, which starts at the same place.
  std::vector<std::string> values;
  const Item *item = nullptr;
  const Builtin *builtin = nullptr;
  int visits = 0;
};

struct Sightings {
  void merge(const Sightings &other);

  std::map<std::tuple<const Source *, int, int>, Sighting> byPlace;
};

// These do nothing unless the context has `sightings`.

void sight(Context &context, const Expr &expr, const Value &value);
/// Before `block` runs: the parameters of the item whose body it is, or the variable of its loop.
void sightBindings(Context &context, llvm::ArrayRef<Statement> block);

} // namespace tilec::frontend
