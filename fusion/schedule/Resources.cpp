//===- Resources.cpp - What one block of a schedule takes -----------------===//
#include "fusion/schedule/Resources.h"

#include "dialects/sm/WgmmaPlan.h"
#include "target/Warps.h"

using namespace mlir;
#include "mlir/Dialect/Math/IR/Math.h"

namespace tilec::fusion {
namespace {

/// What the registers of a block hold of one value.
constexpr int64_t largestTile = 128 * 256;
/// For store staging and for exchanges between warps.
constexpr int64_t otherBuffers = 20 * 1024;
/// For addresses, counters and the like.
constexpr int otherRegisters = 28;

double real(int64_t count) { return static_cast<double>(count); }

/// Each of a multiprocessor's four schedulers has a quarter of its registers.
int64_t warpsWith(int registers) {
  return sm::registersPerBlock / (registers * sm::warpSize) / sm::warpsPerGroup * sm::warpsPerGroup;
}

} // namespace

Matrices::Matrices(const Nest &nest, const Schedule &schedule, const sm::Target &target)
    : left((*nest.core)[1]), right((*nest.core)[2]), depth(schedule.elements(nest.axes)) {
  if (schedule.swaps(nest.core))
    std::swap(left, right);
  for (Term axis : nest.top->free)
    (!right->varies(axis) ? rows : !left->varies(axis) ? columns : batch) *= schedule.tile(axis);
  takesWgmma = target.code.hasWgmma && takesTensorCores(nest.core) && batch == 1;
}

Resources::Resources(const Workload &work, const Schedule &schedule, const sm::Target &target)
    : multiplies(work.formula.hasProducts()), work(work), schedule(schedule), target(target) {
  for (const Terms &shape : work.shapes) {
    double elements = 1;
    for (Term axis : shape)
      elements *= real(schedule.tile(axis));
    largest = std::max(largest, static_cast<int64_t>(std::min(elements, 0x1p40)));
  }
  if (!work.isRight || largest > target.code.maxCluster * largestTile + largestTile)
    return;
  chooseWarps();
  if (largest <= (multiplies ? 2 : cluster) * largestTile)
    countResources();
}

/// As `ChooseWarps.cpp` will.
void Resources::chooseWarps() {
  // Look-back reduces a window of earlier totals.
  int64_t longestRow = schedule.lookBackAxis ? sm::warpSize : 0, sums = 0, bands = 0;
  bool exchanges = multiplies;
  for (const Workload::Loop &loop : work.loops) {
    exchanges |= !loop.scans.empty();
    for (const Nest &nest : loop.steps) {
      if (nest.core->kind == Kind::Reduce) {
        for (Term axis : nest.axes)
          longestRow = std::max(longestRow, schedule.tile(axis) > 1 ? schedule.tile(axis) : 0);
        continue;
      }
      Matrices tile(nest, schedule, target);
      isPersistent |= tile.takesWgmma;
      // Of a chain, few rows stay rows, and are padded.
      int64_t rows =
          llvm::alignTo(tile.rows, tile.takesWgmma && nest.core->products > 1 ? sm::wgmmaRows : 1);
      if (int64_t count = tile.batch * rows * tile.columns;
          takesTensorCores(nest.core) && count > sums) {
        sums = count;
        bands = llvm::divideCeilSigned(tile.batch * tile.rows, sm::wgmmaRows);
      }
    }
  }
  sm::TileSurvey survey{largest, longestRow, multiplies, exchanges};
  cluster = survey.cluster(target.code.maxCluster);
  warps = survey.warpsInEach(cluster);
  if (sums) {
    bool isOne = target.code.hasWgmma ? bands == 1 && sums <= 128 * 128 : sums <= 128 * 192;
    warps = sm::warpsPerGroup * (isOne ? 1 : bands == 3 ? 3 : 2);
  }
  threads = real(warps * cluster * sm::warpSize);
  mostRegisters =
      isPersistent ? sm::consumerRegisters(warps / sm::warpsPerGroup) : sm::registersAmong(warps);
}

void Resources::addProduct(const Workload::Loop &loop, const Nest &nest, Staged &staged,
                           Needs &needs) const {
  Matrices tile(nest, schedule, target);
  int64_t rows = llvm::alignTo(tile.rows, tile.takesWgmma ? sm::wgmmaRows : 1);
  int64_t bytes = std::max<int64_t>(bytesOf(tile.left), target.code.hasWgmma ? 1 : 2);
  // A share comes last, when the products that it is made from have left their registers.
  bool isShare = llvm::is_contained(work.formula.shares(), nest.core);
  double sums = real(tile.batch * rows * tile.columns * (bytesOf(nest.core) > 4 ? 2 : 1));
  needs.kept += isShare                 ? std::max(sums - real(tile.rows * tile.depth), 0.0)
                : schedule.goesOn(nest) ? 0
                                        : sums;
  // `f8` products start their sums in spare registers.
  if (bytes == 1 && tile.left->type.isFloat() && !nest.core->attribute &&
      !schedule.loopsAmong(nest.axes).empty())
    needs.kept += real(rows * std::min(tile.columns, sm::wgmmaPromotedColumns));
  // Several take the places of several sums; but a natural exponential keeps its shifts, scaled.
  bool isOneOfSeveral =
      llvm::count_if(loop.steps,
                     [](const Nest &each) {
                       return each.core->kind == Kind::Product && each.core->products > 1;
                     }) > 1 &&
      llvm::none_of(termsIn(tile.left, [](Term each) { return !each->binds(); }), [](Term each) {
        return each->is<mlir::math::ExpOp>() && (*each)[0]->is<mlir::arith::SubFOp>();
      });
  // Warpgroups that each made some columns of a left operand hand them round.
  if (tile.takesWgmma && tile.left->products && !isShare &&
      sm::WgmmaPlan(tile.rows, tile.depth, int(warps)).columnGroups > 1)
    needs.fixed += rows * tile.depth * bytes;
  // Only 16-bit operands are read either way round from one buffer.
  bool canTurn = takesTensorCores(nest.core) && bytesOf(tile.left) == 2;
  for (auto [operand, lines] : {std::pair(tile.left, rows), {tile.right, tile.columns}}) {
    lines = tile.batch > 1 && takesTensorCores(nest.core) ? llvm::alignTo(lines, 16) : lines;
    int64_t size = tile.batch * lines * std::max(tile.depth * bytes, int64_t{sm::sectorBytes});
    bool moves =
        !loop.repeats() || llvm::any_of(loop.axes, [&](Term a) { return operand->varies(a); });
    // A computed left operand takes the place of the sums that it is made from, if it is.
    if (operand == tile.left && isShare)
      needs.fixed += 2 * size;
    else if (operand == tile.left && !loadedBy(operand) && takesTensorCores(nest.core) && moves)
      needs.kept += real(size) * (!operand->products ? 0.5 : isOneOfSeveral ? 0 : 0.125);
    else if (staged.contains(operand))
      needs.fixed += canTurn || staged[operand] == nest.core->axis() ? 0 : size;
    else if (!(canTurn && tile.takesWgmma && loadedBy(operand) &&
               loop.borrows(loadedBy(operand), schedule)))
      (loadedBy(operand) && moves ? needs.ring : needs.fixed) += size;
    staged.try_emplace(operand, nest.core->axis());
  }
}

Resources::Needs Resources::needsOf(const Workload::Loop &loop) const {
  Needs needs;
  Staged staged;
  // An epilogue that is sent holds one panel at a time; see `SplitEpilogue.cpp`.
  constexpr double panelColumns = 64;
  bool hasPanels = isPersistent && loop.parent < 0 && loop.steps.empty() &&
                   llvm::all_of(
                       loop.accesses,
                       [&](const Workload::Access &access) {
                         return access.reach.access->kind == Kind::Read ||
                                (!schedule.columns.empty() && !access.reach.run.empty() &&
                                 access.reach.run[0] == schedule.columns.back() &&
                                 access.reach.isAlignedBeside(access.reach.run[0]));
                       });
  double heldShare =
      hasPanels ? std::min(1.5 * panelColumns / real(schedule.elements(schedule.columns)), 1.0) : 1;
  auto wordsOf = [](Term term) { return bytesOf(term) > 4 ? 2 : 1; };
  for (const Nest &nest : loop.steps) {
    // Without products or a running maximum, threads keep a total for each of their elements.
    int64_t each = multiplies || nest.core->runningMax() ? 1 : schedule.elements(nest.axes);
    // Wide sums keep only a part for each vector; see `DeferSums.cpp`.
    if (nest.core->isSum() && nest.core->type.isF64())
      each = std::min<int64_t>(
          each, llvm::divideCeilSigned(8 * int64_t(threads), schedule.elements(nest.top->free)));
    if (nest.core->kind == Kind::Product)
      addProduct(loop, nest, staged, needs);
    else if (!schedule.loopsAmong(nest.axes).empty())
      needs.kept += real(wordsOf(nest.core) * each * schedule.elements(nest.top->free));
  }
  // Scales and conversions beside `f8` products take more than their tiles show.
  if (loop.steps.size() > 1 && llvm::any_of(loop.steps, [](const Nest &nest) {
        return nest.core->kind == Kind::Product && (*nest.core)[1]->type.isFloat(8);
      }))
    needs.kept += 32 * threads;
  for (Term scan : loop.scans)
    needs.kept += real((schedule.lookBackAxis ? 1 : 2) * wordsOf(scan) *
                       schedule.elements(scan->free) * (std::ssize(scan->operands) - 1));
  for (const Workload::Access &access : loop.accesses) {
    Term term = access.reach.access;
    int64_t size = schedule.elements(term->free) * bytesOf(term);
    // Sums that do not lie along their rows are rearranged, beside the registers that they are in.
    auto isLast = [&](const Terms &side) {
      return !side.empty() && side.back() == access.reach.run[0] && schedule.tile(side.back()) >= 8;
    };
    if (isPersistent && term->kind == Kind::Write &&
        schedule.rows.size() + schedule.columns.size() > 2 &&
        (access.reach.run.empty() || !(isLast(schedule.rows) || isLast(schedule.columns))))
      needs.loaded += 1.5 * real(schedule.elements(term->free));
    if (term->kind != Kind::Read || access.product)
      continue;
    if (isPersistent && !staged.empty() && loop.repeats())
      needs.ring += size;
    needs.loaded += real(size) / 4 * heldShare;
  }
  // Every thread has a quarter of the columns, and finishes a quotient for each before it goes on.
  for (const Workload::Arithmetic &tile : loop.arithmetic)
    if (isPersistent && tile.special > 0 && tile.axes == schedule.columns)
      needs.loaded += 2 * real(schedule.elements(tile.axes)) * threads / 4;
  // Beside the sums, a formula with special functions takes a panel of its own.
  if (hasPanels && llvm::any_of(loop.arithmetic, [&](const Workload::Arithmetic &tile) {
        return tile.special > 0 && schedule.elements(tile.axes) == largest;
      }))
    needs.loaded += 32 * threads;
  // Long formulas have many values in flight.
  for (const Workload::Arithmetic &tile : loop.arithmetic)
    (multiplies ? needs.loaded : needs.working) += real(schedule.elements(tile.axes)) * heldShare *
                                                   std::clamp(tile.plain / 40 - 0.6, 0.0, 2.0);
  return needs;
}

/// A stream's loop has rings for its large tiles if it reduces them; see `FormChannels.cpp`.
int64_t Resources::fetchAhead() {
  // With less in a stage, a ring costs what it saves. So it does with several counters, unless the
  // sums are slow anyway.
  constexpr double fewestVectors = 4;
  int64_t bytes = 0, room = sm::streamBytesEach * warps;
  for (const Workload::Loop &loop : work.loops) {
    bool reduces = !loop.ends.empty() || !loop.steps.empty() || !loop.scans.empty();
    int64_t before = bytes;
    for (const Workload::Access &access : loop.accesses)
      if (Term term = access.reach.access; loop.repeats() && reduces && term->kind == Kind::Read)
        if (int64_t size = schedule.elements(term->free) * bytesOf(term);
            real(size) >= threads * sm::vectorBytes && 2 * (bytes + size) <= room)
          bytes += size;
    bool isWide =
        llvm::any_of(loop.steps, [](const Nest &nest) { return nest.core->type.isF64(); });
    if ((loop.axes.size() == 1 || isWide) &&
        real(bytes - before) >= fewestVectors * threads * sm::vectorBytes)
      streamed.push_back(&loop);
  }
  return bytes ? bytes * std::min(sm::streamStages, room / bytes) : 0;
}

/// Whether it has no loop, and its terms go straight into long totals. They then stay in registers
/// as they were loaded.
bool Resources::onlyReduces() const {
  constexpr int64_t shortest = 16;
  const Workload::Loop &program = work.loops[0];
  auto isLong = [&](Term axis) { return schedule.tile(axis) >= shortest; };
  // Beside an axis of one element, a row may adjoin at the sample and yet make no vectors.
  auto takesMore = [&](const Workload::Access &access) {
    const Reach &reach = access.reach;
    return shortest * schedule.elements(reach.access->free) > largest &&
           (reach.access->kind == Kind::Write ||
            (reach.moves.size() > 1 && reach.moves[0].step == reach.moves[1].step));
  };
  return !multiplies && work.loops.size() == 1 && program.scans.empty() &&
         llvm::none_of(program.accesses, takesMore) &&
         llvm::all_of(program.ends,
                      [&](const Nest &nest) { return llvm::any_of(nest.axes, isLong); });
}

void Resources::countResources() {
  double kept = 0, loaded = 0, held = 0, working = 0;
  int64_t fixed = 0, rings = 0, looped = 0;
  llvm::SmallDenseSet<int64_t> ringSizes;
  for (const auto &[number, loop] : llvm::enumerate(work.loops)) {
    Needs needs = needsOf(loop);
    // A whole loop of products runs while a slot of this ring fills, so two are enough.
    if (loop.repeats() && llvm::any_of(work.loops, [&](const Workload::Loop &inner) {
          return inner.parent == int(number) && llvm::any_of(inner.steps, [](const Nest &nest) {
                   return nest.core->kind == Kind::Product;
                 });
        }))
      needs.fixed += 2 * std::exchange(needs.ring, 0);
    // Writes that are abreast take turns with the same registers and rings.
    if (int64_t turns = work.formula.abreast().size(); turns && multiplies && loop.parent >= 0)
      needs = {needs.kept / real(turns), needs.loaded, needs.fixed,
               loop.repeats() ? needs.ring / turns : needs.ring};
    // Loops in a row share rings that are alike.
    bool isRepeat = !ringSizes.insert(needs.ring).second;
    if (isRepeat && llvm::any_of(work.loops, [&](const Workload::Loop &each) {
          return each.steps.size() == 1 && schedule.goesOn(each.steps[0]);
        }))
      needs.ring = 0;
    // Sums stay in registers until the epilogue, whereas the passes of a stream take turns.
    kept = multiplies ? kept + needs.kept : std::max(kept, needs.kept);
    loaded = std::max(loaded, needs.loaded);
    working = std::max(working, needs.working + needs.loaded);
    fixed += needs.fixed;
    rings += needs.ring;
    looped += !loop.repeats() ? 0 : needs.ring;
  }
  for (const Workload::Held &tiles : work.held)
    held = std::max(held, llvm::sum_of(llvm::map_range(tiles, [&](const auto &each) {
                      return each.second * real(schedule.elements(each.first));
                    })));
  // A loop over rows keeps its weights too, and addresses for all that it moves.
  bool loopsOverRows = !multiplies && llvm::any_of(work.loops, [](const Workload::Loop &loop) {
    return loop.repeats() && !loop.ends.empty();
  });
  double invariants = 0;
  for (const Workload::Loop &loop :
       loopsOverRows ? ArrayRef(work.loops) : ArrayRef<Workload::Loop>())
    for (const Workload::Access &access : loop.accesses)
      if (Term term = access.reach.access; loop.repeats() || term->kind == Kind::Read)
        invariants += loop.repeats() ? 3 * threads : real(schedule.elements(term->free));
  auto inEachThread = [&](double words) {
    return otherRegisters + static_cast<int>(std::min(words / threads, 1e6));
  };
  double needed = multiplies ? std::max(kept + loaded * 0.75, held)
                             : kept + invariants + std::max(held, working) + 0.4 * real(largest);
  // Without `wgmma`, operands pass through registers too, and `ptxas` loads them well ahead.
  double fragments = multiplies && !target.code.hasWgmma ? 16 * threads : 0;
  registers = inEachThread(needed + fragments);
  // Left to itself, `ptxas` starts every load, and works on many elements at once.
  bool holdsRows = held > 0 && work.loops.size() == 1;
  double wanted = multiplies || holdsRows || schedule.lookBackAxis
                      ? needed + 3 * fragments
                      : kept + held + loaded + 1.9 * real(largest);
  wanted = held == 0 && onlyReduces() ? working : wanted;
  wanted += loopsOverRows && 2 * kept >= real(largest) ? 2.5 * real(largest) : 0;
  bool sumsWide = llvm::any_of(work.loops, [](const Workload::Loop &loop) {
    return llvm::any_of(loop.steps, [](const Nest &nest) { return nest.core->type.isF64(); });
  });
  wanted += sumsWide ? real(largest) : 0;
  int64_t room = target.sharedBytes - otherBuffers - fixed;
  bool isChain = llvm::any_of(work.formula.effects, [](Term each) { return each->products > 1; });
  // Rows that are padded do not leave through store staging, and one band of scores can do without.
  if (int64_t rows = schedule.elements(schedule.rows);
      isPersistent && (rows < sm::wgmmaRows || (rows == sm::wgmmaRows && isChain)))
    room = std::max(room, std::min(rings + looped, room + otherBuffers * 9 / 10));
  fits = rings + looped <= room;
  constexpr int64_t usualStages = 4, mostStages = 8;
  stages = looped ? (room - rings + looped) / looped : rings ? room / rings : 1;
  stages = std::clamp<int64_t>(stages, 1, isPersistent ? mostStages : usualStages - 1);
  // As in `AllocateShared.cpp`, four warps leave room for a second block.
  if (multiplies && !target.code.hasWgmma && warps <= sm::warpsPerGroup && looped)
    stages = std::min(stages,
                      std::max<int64_t>((target.sharedBytes / 2 - fixed - rings) / looped + 1, 2));
  sharedBytes = fixed + rings + (std::min(stages, usualStages) - 1) * (looped ? looped : rings);
  sharedBytes += multiplies || cluster > 1 ? 0 : fetchAhead();
  int64_t all = warps + isPersistent;
  resident = std::min<int64_t>(
      {target.warpSlots / all, warps == 1 ? target.warpSlots : target.blockSlots,
       warpsWith(std::min(inEachThread(wanted), mostRegisters)) / all,
       target.blocksWith(sharedBytes + (multiplies && target.code.hasTma ? otherBuffers : 0))});
  // Blocks of several warpgroups seldom leave the registers for a second.
  resident = std::clamp<int64_t>(resident, 1,
                                 !isPersistent                ? target.warpSlots
                                 : warps == sm::warpsPerGroup ? sm::maxGroups
                                                              : 1);
  stages = resident > 1 ? std::min(stages, usualStages) : stages;
}

} // namespace tilec::fusion
