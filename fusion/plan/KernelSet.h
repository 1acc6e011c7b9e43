//===- KernelSet.h - A plan's kernels, each once and named ----------------===//
#pragma once

#include "dialects/tile/Entries.h"

#include "llvm/ADT/StringMap.h"

namespace tilec::fusion {

class KernelSet {
public:
  /// A derived kernel has no name, and is numbered after `func`.
  explicit KernelSet(std::string func) : func(std::move(func)) {}

  /// Adds a kernel under a name of its own, unless it is there already, and gives its place.
  int add(tile::EntryModule kernel);
  const std::string &nameOf(int place) const { return kernels[place].signature.name; }
  std::vector<tile::EntryModule> take() && { return std::move(kernels); }

private:
  std::string unusedName(const std::string &wanted) const;

  std::string func;
  std::vector<tile::EntryModule> kernels;
  llvm::StringMap<llvm::SmallVector<int>> byText;
};

} // namespace tilec::fusion
