//===- Convert.h - Casts many floats on the host --------------------------===//
#pragma once

#include "manifest/Value.h"

namespace tilec::api {

/// Rounds as the language's cast does. Neither address need be aligned.
void convertFloats(manifest::ElementType fromType, const void *from, manifest::ElementType toType,
                   void *to, std::size_t count);

} // namespace tilec::api
