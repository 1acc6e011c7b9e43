//===- AstBuilder.h - From ANTLR's parse tree to ours ---------------------===//
#pragma once

#include "frontend/syntax/Ast.h"
#include "frontend/syntax/TileParser.h"

namespace tilec::frontend {

std::vector<Item> buildItems(TileParser::FileContext &file, const Source &source);

} // namespace tilec::frontend
