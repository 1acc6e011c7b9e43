//===- Entry.h - Checks one kernel or func, and emits it ------------------===//
#pragma once

#include "frontend/check/Context.h"

namespace tilec::frontend {

/// `launcher` is the context of the func that launches this kernel, if one does. Throws a
/// `Diagnostic`, `Diagnostics`, or an `Error` for a wrong definition. It adds to `sightings` either
/// way.
Instance checkEntry(mlir::MLIRContext &ir, const File &file, const File &prelude, Language language,
                    const Item &entry, const EntryOutline &outline,
                    const manifest::Definitions &definitions, const Context *launcher = nullptr,
                    Sightings *sightings = nullptr);

} // namespace tilec::frontend
