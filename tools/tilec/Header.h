//===- Header.h - A C++ header that embeds a module -----------------------===//
#pragma once

#include "manifest/Manifest.h"

namespace tilec::cli {

/// `text` is the whole module, and `manifest` that of any of its targets. The header's `stem` gives
/// its namespace.
std::string headerFor(std::string_view text, const manifest::Manifest &manifest,
                      std::string_view stem);

} // namespace tilec::cli
