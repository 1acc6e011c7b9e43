//===- Element.h - One element in memory ----------------------------------===//
#pragma once

#include "manifest/Value.h"

namespace tilec::manifest {

/// The element at `address`, which need not be aligned.
Scalar readElement(ElementType type, const void *address);

/// Writes `value` as the language's cast to `type` would give it.
void writeElement(ElementType type, Scalar value, void *address);

/// The language's cast: floats round to nearest even (the `f8` types saturate), floats become
/// integers by truncating and saturating, and integers wrap.
Scalar cast(ElementType type, Scalar value);

double toDouble(Scalar value);

/// Whether `type`, an integer type or `bool`, holds `value`.
bool fits(ElementType type, std::int64_t value);

} // namespace tilec::manifest
