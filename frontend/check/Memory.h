//===- Memory.h - Reads and writes the elements that subscripts name ------===//
#pragma once

#include "frontend/check/Types.h"

namespace tilec::frontend {

/// How a tensor of `type` holds its elements: a `bool` takes a byte.
DType storedType(DType type);

/// `mask` and `other` may be `None`.
Tile load(Emitter &emitter, const Selection &access, const Value &mask = {},
          const Value &other = {});
/// The elements of a `Selection`. Any other value is its own.
Value loaded(Emitter &emitter, const Value &value);
void store(Emitter &emitter, const Selection &access, const Value &value, const Value &mask = {});

/// Updates the elements atomically, and gives their old values. `expected` may be `None` too.
Tile exchange(Emitter &emitter, const Selection &access, arith::AtomicRMWKind kind,
              const Value &value, const Value &expected, const Value &mask, const Value &order);

} // namespace tilec::frontend
