//===- Template.h - The part of Jinja that chat templates use -------------===//
#pragma once

#include <nlohmann/json.hpp>

namespace llama {

/// Takes `if`, `for` and `set`, and trims blocks as `transformers` has Jinja do. It throws on
/// anything else, and names it.
std::string renderTemplate(std::string_view source, nlohmann::json variables);

} // namespace llama
