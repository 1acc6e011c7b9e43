//===- Server.h - tilec lsp -----------------------------------------------===//
#pragma once

#include "support/Expected.h"

#include <tile/tile.hpp>

namespace tilec::editor {

/// Speaks the Language Server Protocol on standard input and output, until the editor says `exit`.
Status serve(const tile::Options &options);

} // namespace tilec::editor
