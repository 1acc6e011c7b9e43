//===- Portable.h - Keeps the author's folders out of a module ------------===//
#pragma once

#include "jit/SourceText.h"

namespace tilec::jit {

/// The same files, in order. One that lies outside the working folder, or has an absolute name, is
/// named by the imports that lead to it from the main file's own name.
SourceText::Files withPortableNames(const SourceText::Files &files);

/// Gives each line of `message` that starts with a place in `portable` its name in `files`.
std::string withRealNames(std::string_view message, const SourceText::Files &portable,
                          const SourceText::Files &files);

} // namespace tilec::jit
