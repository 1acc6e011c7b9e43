//===- GlobalAccess.cpp - Where a thread's elements lie in a tensor -------===//
#include "codegen/lower/GlobalAccess.h"

#include "codegen/lower/Hardware.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Settled.h"

using namespace mlir;

namespace tilec::codegen {

using Kind = manifest::Parameter::Kind;

static Values pick(ArrayRef<Value> registers, const Run &run) {
  return llvm::map_to_vector(run, [&](int64_t index) { return registers[index]; });
}

Int strideOf(Thread &thread, Value view, int axis) {
  Builder &b = thread.b;
  int argument = argumentOf(view);
  return axis == factsOf(view).unitAxis
             ? b.i32(1).to(64)
             : b.wrap(thread.parameter({Kind::Stride, argument, axis}, b.getI64Type()));
}

GlobalAccess::GlobalAccess(Thread &thread, Operation *op, const Placement &placement,
                           const Ints &origin, Values mask, Int enabled)
    : thread(thread), b(thread.b), access(op), placement(placement), mask(std::move(mask)),
      enabled(enabled), steps(origin.size(), b.i32(0).to(64)), lows(origin.size()) {
  int argument = argumentOf(access.view);
  start = b.wrap(thread.parameter({Kind::Pointer, argument}, b.getI64Type()));
  for (int64_t extent : access.shape)
    highs.push_back(b.i32(extent));
  for (int axis = 0; axis < std::ssize(access.indices); ++axis)
    addAxis(axis);
  for (auto [first, step, low, high] : llvm::zip(origin, steps, lows, highs)) {
    start = start + first.zeroExtended(64) * step;
    low = low ? low - first : low;
    high = high - first;
  }
  if (access.isSkewed()) // So that each vector takes one comparison.
    highs[0] = std::exchange(this->enabled, b.boolean(true)).select(highs[0], b.i32(0));
  chooseRuns();
}

StringRef GlobalAccess::spaceOfLoads() const {
  func::FuncOp kernel = kernelOf(access.view.getDefiningOp());
  // A kernel that may start early may do so while what it only reads is still being written.
  if (!sm::targetOf(kernel).code.hasDependentLaunch)
    return isConstant(access.view) ? "global.nc" : "global";
  // Left in L1, weights that one block reads once would crowd out what all the blocks read.
  bool isOwn = isSettled(access.view) && gathers.empty() &&
               runs[0].size() * sm::bytesOf(access.element) == sm::vectorBytes &&
               llvm::any_of(sourcesOf(access.indices), llvm::IsaPred<tile::BlockIdOp>);
  return isOwn ? "global.L1::no_allocate" : "global";
}

Values GlobalAccess::load(ArrayRef<Value> otherwise) {
  StringRef space = spaceOfLoads();
  auto loadRun = [&](const Run &run, Int active) {
    return b.load(space, addressOf(run[0]), run.size() * sm::bytesOf(access.element), active,
                  b.pack(pick(otherwise, run)));
  };
  auto bySingles = [&](const Run &run) {
    return b.pack(llvm::map_to_vector(run, [&](int64_t index) {
      return b.unpack(loadRun({index}, isActive(index)), access.element, 1)[0];
    }));
  };
  // Words, not elements, leave the branch: unpacking inside it would wait for the loads.
  Values words = forEachRun(loadRun, bySingles), registers(otherwise.size());
  size_t perRun = words.size() / runs.size();
  for (auto [number, run] : llvm::enumerate(runs))
    for (auto [index, value] :
         llvm::zip(run, b.unpack(ArrayRef(words).slice(number * perRun, perRun), access.element,
                                 run.size())))
      registers[index] = value;
  return registers;
}

void GlobalAccess::writeRuns(function_ref<void(const Run &, Int)> write) {
  auto whole = [&](const Run &run, Int active) {
    write(run, active);
    return Values();
  };
  forEachRun(whole, [&](const Run &run) {
    for (int64_t index : run)
      write({index}, isActive(index));
    return Values();
  });
}

void GlobalAccess::store(ArrayRef<Value> registers) {
  writeRuns([&](const Run &run, Int active) {
    b.store("global", addressOf(run[0]), pick(registers, run), active);
  });
}

void GlobalAccess::add(ArrayRef<Value> registers) {
  writeRuns([&](const Run &run, Int active) {
    Values inputs{active, addressOf(run[0])};
    for (int64_t index : run)
      inputs.push_back(b.bitcast(registers[index], b.getI32Type()));
    StringRef operands = run.size() == 4   ? "v4.f32 [$1], {$2, $3, $4, $5};"
                         : run.size() == 2 ? "v2.f32 [$1], {$2, $3};"
                                           : "f32 [$1], $2;";
    b.ptx(Builder::Purity::Ordered, "@$0 red.relaxed.gpu.global.add." + operands.str(), {}, inputs);
  });
}

/// Adds one axis of the tensor to the address and to the bounds.
void GlobalAccess::addAxis(int axis) {
  Int extent = thread.integer(access.view.getDefiningOp<tile::ViewOp>().getExtents()[axis]);
  Int stride = strideOf(thread, access.view, axis) * sm::bytesOf(access.element);
  Value subscript = access.indices[axis];
  if (isa<TensorType>(subscript.getType()))
    return gathers.push_back({thread.get(subscript), extent, stride});

  Int index = thread.integer(subscript);
  start = start + index * stride;
  int along = access.window[axis];
  int64_t length = along < 0 ? 1 : access.shape[along];
  // Further out, it is no more outside. So subtracting it cannot wrap, and may take fewer bits.
  int64_t far = manifest::maxExtent;
  if (isNarrow(access.view.getDefiningOp())) {
    far = manifest::maxNarrowExtent;
    index = (isWithin(subscript, -far / 2, far) ? index : index.clamped(-length, far)).to(32);
    extent = extent.to(32);
  } else if (!isWithin(subscript, -far, INT64_MAX)) {
    index = index.max(-length);
  }
  if (along < 0) {
    enabled = enabled & index.isIndexInto(extent);
    return;
  }
  steps[along] = steps[along] + stride;
  highs[along] = highs[along].min((extent - index).clamped(0, length).to(32));
  if (!isNonNegative(subscript)) {
    Int low = (index.like(0) - index).clamped(0, length).to(32);
    lows[along] = lows[along] ? lows[along].max(low) : low;
  }
}

void GlobalAccess::chooseRuns() {
  int axis = access.contiguousAxis();
  int64_t width = axis < 0 ? 1 : std::min(access.vectorWidth(), placement.layout.runAlong(axis));
  runs = placement.runs(axis, width);
  auto isSameInRuns = [&](ArrayRef<Value> registers) {
    return llvm::all_of(runs,
                        [&](const Run &run) { return llvm::all_equal(pick(registers, run)); });
  };
  if (!llvm::all_of(gathers, [&](const Gather &gather) { return isSameInRuns(gather.indices); }))
    runs = placement.runs(axis, width = 1);
  wholeRuns = width == 1 || (factsOf(access.view).wholeVectors && access.shape[axis] % width == 0 &&
                             (mask.empty() || isSameInRuns(mask)));
}

Values GlobalAccess::forEachRun(function_ref<Values(const Run &, Int)> whole,
                                function_ref<Values(const Run &)> bySingles) {
  auto each = [&](function_ref<Values(const Run &)> move) {
    Values all;
    for (const Run &run : runs)
      llvm::append_range(all, move(run));
    return all;
  };
  if (wholeRuns)
    return each([&](const Run &run) { return whole(run, isActive(run[0])); });
  // Only the runs that an edge cuts go singly. They go last, since their loads are waited for.
  auto moved = llvm::map_to_vector(runs, [&](const Run &run) { return whole(run, isWhole(run)); });
  auto kept = [&](const Run &run) { return moved[&run - runs.data()]; };
  auto mend = [&](const Run &run) {
    return b.choose(isWhole(run), [&] { return kept(run); }, [&] { return bySingles(run); });
  };
  return b.choose(mayBeCut(), [&] { return each(mend); }, [&] { return each(kept); });
}

Int GlobalAccess::isAligned() const {
  return access.isSkewed() ? (start.to(32) & (sm::vectorBytes - 1)).equals(0) : b.boolean(true);
}

Int GlobalAccess::isWhole(const Run &run) const {
  Int all = isAligned() & isActive(run.back());
  // Only a skewed tensor can start inside a run.
  if (access.isSkewed() && placement.offsetOf(run[0])[0] < sm::lineBytes)
    all = all & isActive(run.front());
  for (int64_t index : mask.empty() ? Run() : run)
    all = all & b.wrap(mask[index]);
  return all;
}

/// True if some run is partly active, and seldom otherwise. An exact test would hold a predicate
/// for each run, which costs ptxas many registers.
Int GlobalAccess::mayBeCut() const {
  int axis = access.contiguousAxis();
  int64_t within = std::ssize(runs[0]) - 1, ownBits = within;
  for (const Run &run : runs)
    ownBits |= placement.offsetOf(run[0])[axis];
  Int may = isAligned().equals(0);
  for (Int edge : {highs[axis], lows[axis]})
    if (edge)
      may = may | (((edge & within) > 0) & (edge & ~ownBits).equals(0));
  for (const Run &run : runs)
    for (int64_t index : mask.empty() ? Run() : run)
      may = may | (b.wrap(mask[index]) ^ b.wrap(mask[run[0]]));
  return may;
}

Int GlobalAccess::addressOf(int64_t index) const {
  Int address = start;
  for (const Gather &gather : gathers)
    address = address + b.wrap(gather.indices[index]) * gather.stride;
  for (auto [step, offset] : llvm::zip(steps, placement.offsetOf(index)))
    address = address + step * offset;
  return address;
}

Int GlobalAccess::isActive(int64_t index) const {
  Int active = mask.empty() ? enabled : enabled & b.wrap(mask[index]);
  for (auto [low, high, offset] : llvm::zip(lows, highs, placement.offsetOf(index))) {
    bool mayBeBelow = low && (offset < sm::lineBytes || !access.isSkewed());
    active = (mayBeBelow ? active & (low <= offset) : active) & (high > offset);
  }
  for (const Gather &gather : gathers)
    active = active & b.wrap(gather.indices[index]).isIndexInto(gather.extent);
  return active;
}

Int skewOf(Thread &thread, sm::SkewOp op) {
  Builder &b = thread.b;
  int argument = argumentOf(op.getView());
  int64_t bytes = sm::bytesOf(op.getView().getType().getElementType());
  Int place = b.wrap(thread.parameter({Kind::Pointer, argument}, b.getI64Type())) / bytes;
  for (auto [axis, index] : llvm::enumerate(op.getIndices()))
    place = place + thread.integer(index) * strideOf(thread, op.getView(), axis);
  Int past = place & (sm::lineBytes / bytes - 1), zero = place.like(0);
  return (past > thread.integer(op.getRoom())).select(zero, zero - past);
}

void GlobalAccess::startCopy(const SharedAccess &buffer, Int owns) {
  int axis = access.contiguousAxis();
  for (const Run &run : runs) {
    sm::Coordinates offset = placement.offsetOf(run[0]);
    Int elements = b.i32(run.size());
    if (!wholeRuns)
      elements = elements.min(highs[axis] - offset[axis]);
    Int bytes = isActive(run[0]).select(elements * sm::bytesOf(access.element), b.i32(0));
    Int active = owns & buffer.isInside(placement, run[0]), to = buffer.addressOf(offset);
    hardware::startCopy(b, to, addressOf(run[0]), bytes, active);
  }
}

} // namespace tilec::codegen
