//===- Files.h - Replaces whole files -------------------------------------===//
#pragma once

#include "examples/common/Files.h"

#include <span>

namespace train {

using namespace example;

/// Writes `parts` beside `file` and then renames them to it, so that whatever stops the program,
/// `file` is either as it was or complete.
void replaceFile(const Path &file, std::span<const std::string_view> parts);

/// Fails now if `replaceFile` would fail later, short of a full disk.
void checkReplaceable(const Path &file);

/// Whether replacing one would replace the other. Neither need exist.
bool isSameFile(const Path &one, const Path &other);

} // namespace train
