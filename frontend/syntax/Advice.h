//===- Advice.h - What the writer of a mistake may have meant -------------===//
//
// Each function gives a clause to end a message with, from its semicolon on, or
// else an empty string.
//
//===----------------------------------------------------------------------===//
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilec::frontend {

/// Offers the candidate that `name` is most likely a misspelling of.
std::string didYouMean(std::string_view name, const std::vector<std::string> &candidates);

/// Whether `name` is what a library is imported as in Python, such as `tl` or `np`.
bool isPythonModule(std::string_view name);
/// How to write what Triton, NumPy or Python calls `name`.
std::string adviceForName(std::string_view name);
std::string adviceForKeyword(std::string_view name);
/// For a line that does not parse.
std::string adviceForLine(std::string_view line);

} // namespace tilec::frontend
