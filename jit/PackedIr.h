//===- PackedIr.h - An entry's IR, outside any context --------------------===//
//
// One thread at a time may use a context. Packed, an entry can go to the disk
// cache, or to another thread, which unpacks it into a context of its own.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "frontend/Frontend.h"

namespace tilec::jit {

/// An entry in the tile dialect. Each has a context of its own, so that entries share nothing.
struct Lowered {
  std::unique_ptr<mlir::MLIRContext> context;
  frontend::Instance instance;
};

struct PackedIr {
  std::string bytecode;
  tile::Hints hints;
  /// Kernels with one digest compile to the same instructions. Their names and their places in the
  /// source do not count, but for the lines that asserts report.
  std::string digest;
};
void fields(PackedIr *, auto f) {
  f("bytecode", &PackedIr::bytecode);
  f("hints", &PackedIr::hints);
  f("digest", &PackedIr::digest);
}

/// A context that any stage can run in.
std::unique_ptr<mlir::MLIRContext> makeContext();

PackedIr pack(const tile::EntryModule &entry);
/// The entry takes the name in `signature`.
Expected<Lowered> unpack(const PackedIr &ir, const manifest::Signature &signature);

} // namespace tilec::jit
