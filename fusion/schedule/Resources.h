//===- Resources.h - What one block of a schedule takes -------------------===//
//
// It foresees what the back end will choose, since many schedules are ranked before
// any has IR. Where it is too hopeful, rings give up stages or registers spill.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "fusion/schedule/Workload.h"

namespace tilec::fusion {

/// A product's tile, as the tensor cores see it.
struct Matrices {
  Matrices(const Nest &nest, const Schedule &schedule, const sm::Target &target);

  Term left, right;
  int64_t rows = 1, columns = 1, batch = 1, depth;
  bool takesWgmma;
};

class Resources {
public:
  Resources(const Workload &work, const Schedule &schedule, const sm::Target &target);

  bool fits = false;
  bool multiplies = false;
  bool isPersistent = false; ///< With `wgmma`, and a producer that runs ahead.
  int64_t largest = 1;       ///< The elements of its largest tile.
  int warps = 1;
  int64_t cluster = 1; ///< How many blocks share a program.
  double threads = 0;  ///< Of a program.
  int registers = 0;   ///< What each thread cannot do without.
  int mostRegisters = 0;
  int64_t sharedBytes = 0, stages = 1;
  /// The loops with no products whose rings hide a part of their loads' waits.
  llvm::SmallVector<const Workload::Loop *> streamed;
  int64_t resident = 1; ///< How many a multiprocessor holds.

private:
  /// In 32-bit words of registers, and in bytes of shared memory.
  struct Needs {
    double kept = 0, loaded = 0;
    int64_t fixed = 0, ring = 0;
    double working = 0; ///< What arithmetic has in flight, where there are no products.
  };

  void chooseWarps();
  Needs needsOf(const Workload::Loop &loop) const;
  /// Each operand that has a buffer, with the depth along which it was first taken.
  using Staged = llvm::SmallDenseMap<Term, Term>;
  void addProduct(const Workload::Loop &loop, const Nest &nest, Staged &staged, Needs &needs) const;
  int64_t fetchAhead();
  bool onlyReduces() const;
  void countResources();

  const Workload &work;
  const Schedule &schedule;
  const sm::Target &target;
};

} // namespace tilec::fusion
