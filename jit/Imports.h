//===- Imports.h - Where an import finds its file -------------------------===//
#pragma once

#include "frontend/Frontend.h"
#include "manifest/Manifest.h"

namespace tilec::jit {

/// Looks beside the importing file and then in `folders`, and records what it finds in `files`.
frontend::ImportReader importsFromDisk(std::vector<manifest::SourceFile> &files,
                                       const std::vector<std::string> &folders);

/// Answers as `importsFromDisk` did when it recorded `files`, and reads no file.
frontend::ImportReader importsFromRecord(const std::vector<manifest::SourceFile> &files);

} // namespace tilec::jit
