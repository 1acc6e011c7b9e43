//===- KernelEmitter.h - From a scheduled formula to a kernel -------------===//
#pragma once

#include "fusion/emit/Interface.h"
#include "fusion/emit/Tiles.h"
#include "fusion/rewrite/Rewrites.h"

namespace tilec::fusion {

/// Every term is emitted once, in the outermost loop that has all of its axes.
class KernelEmitter {
public:
  KernelEmitter(Pool &pool, const Formula &formula, const Schedule &schedule,
                const LoopBounds &bounds);
  Derived run();

private:
  /// The kernel's entry block, or the body of a loop that is still being built.
  struct Scope {
    Scope *parent;
    Terms axes; ///< One loop counts through the tiles of all of them, the last fastest.
    mlir::Block *block;
    llvm::SmallVector<mlir::Value> starts;
    llvm::DenseMap<Term, Tile> tiles;
    /// What each carried value is before the loop, and after an iteration.
    llvm::SmallVector<mlir::Value> firsts, nexts;
    /// For each running maximum, its place among the carried values and what this iteration
    /// rescales sums by.
    llvm::DenseMap<Term, std::pair<size_t, Tile>> runningMaxima;

    Scope(Scope *parent, Terms axes, mlir::Block *block)
        : parent(parent), axes(std::move(axes)), block(block) {}
    /// This or the scope around it that loops along `axis`, or null.
    Scope *along(Term axis) {
      return llvm::is_contained(axes, axis) ? this : parent ? parent->along(axis) : nullptr;
    }
  };

  // KernelEmitter.cpp
  void emitGrid();
  mlir::Value emitHasWork(Scope &top);
  bool endsOnTile(Term axis) const;
  void emitAbreast(Scope &top);
  void emitEffects(Terms effects, Scope &scope);
  Tile emit(Term term, Scope &scope);
  llvm::SmallVector<Tile> emitAll(llvm::ArrayRef<Term> terms, Scope &scope);
  Tile build(Term term, Scope &scope);
  Tile buildAxis(Term axis, Scope &scope);
  Tile buildMap(Term term, Scope &scope);
  mlir::Value startOf(Term axis, Scope &scope);
  bool isPaddedRead(Term term) const;
  bool isLooped(Term axis) const;

  // Accesses.cpp
  Tile buildAccess(Term access, Scope &scope, Term other = nullptr);
  Terms tileAxesOf(Term access) const;

  // Loops.cpp
  static Scope &homeOf(Term term, Scope &scope);
  std::pair<mlir::Value, mlir::Value> rangeOf(Term axis, const Bounds *narrower, Scope &outer);
  /// Builds a loop along `axes` at the end of `outer`, and gives what it carried. It makes the pass
  /// of `reduction`, unless that is null.
  mlir::ValueRange loop(const Terms &axes, Term reduction, Scope &outer,
                        llvm::function_ref<void(Scope &)> fill);
  /// A new value that the loop of `scope` carries. Its next value is to be `scope.nexts.back()`.
  Tile carry(Scope &scope, Term first, const Terms &axes);
  Tile buildReduction(Term reduction, Scope &scope);
  /// Builds the loop of every reduction that makes this pass along `axes`, and of `writes`.
  void buildLoop(const Terms &axes, Term reduction, const Terms &writes, Scope &outer);
  void startProducts(llvm::ArrayRef<const Nest *> sums, Scope &scope);
  Tile accumulate(const Nest &nest, Scope &scope);
  Tile multiply(const Nest &nest, llvm::ArrayRef<Tile> factors, TileBuilder::Addend addend);
  Tile buildRunningMax(Term runningMax, Scope &scope);
  Tile buildScan(Term scan, Scope &scope);

  // LookBack.cpp
  mlir::Value takeTicket();
  /// Given this block's `totals`, the combination of all the blocks before it.
  llvm::SmallVector<mlir::Value> lookBack(tile::ScanOp scan, mlir::ValueRange totals);

  Pool &pool;
  const Formula &formula;
  const Schedule &schedule;
  const LoopBounds &bounds;
  std::vector<Term> terms;
  Nests nests;
  Terms grid;
  Terms order; ///< The order of a tile's axes, where nothing else decides it.
  Interface interface;
  TileBuilder b;
  llvm::DenseMap<Term, mlir::Value> gridStarts;
  mlir::Value ticket, abreastBlock;
  llvm::DenseSet<Term> unfinished; ///< The reductions whose loops are being built.
  Terms passed;                    ///< Tests that hold wherever a program has work.
};

} // namespace tilec::fusion
