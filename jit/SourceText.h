//===- SourceText.h - A file and its imports, parsed only if need be ------===//
#pragma once

#include "frontend/Frontend.h"
#include "jit/LoadedKernels.h"
#include "manifest/Manifest.h"

#include <mutex>

namespace tilec::jit {

/// Any thread may call any method.
class SourceText {
public:
  using Files = std::vector<manifest::SourceFile>;

  /// Reads the file's imports from the disk. It parses them unless the cache knows them all.
  static Expected<std::shared_ptr<SourceText>> open(const manifest::SourceFile &file,
                                                    const std::vector<std::string> &folders);
  /// `gradients` has every count of saved tensors.
  explicit SourceText(Files files, manifest::Gradients gradients = {},
                      std::vector<frontend::EntryOutline> outlines = {},
                      std::optional<frontend::Program> parsed = {});

  /// The same files, with the entries that `gradients` adds.
  Expected<std::shared_ptr<SourceText>>
  withGradients(const manifest::Gradients &wanted, const manifest::Definitions &definitions) const;

  Expected<frontend::Program> program();

  const Files files; ///< The main file, and then all that it imports.
  const manifest::Gradients gradients;
  const std::vector<frontend::EntryOutline> outlines;
  const std::string digest; ///< Of `files` and `gradients`.
  LoadedKernels loaded;

private:
  std::mutex mutex;
  std::optional<frontend::Program> parsed;
};

} // namespace tilec::jit
