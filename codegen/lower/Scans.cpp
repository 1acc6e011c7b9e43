//===- Scans.cpp - Lowers scans within a warp -----------------------------===//
//
// The digits of the axis are taken from the lowest, in runs that are all registers
// or all lanes. A run makes groups of elements. Their totals go to the runs above,
// which give back what comes before each group, and the run hands that on to its
// elements: one by one along registers, or by a shuffle for each digit of lanes.
//
// `combine` has no identity, so a predicate says whether anything comes before.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/Hardware.h"
#include "codegen/lower/Thread.h"
#include "passes/map/LowerScans.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

/// An element: one register of each source.
using Item = Values;
using Items = SmallVector<Item, 0>;

/// All that comes before an element. It is empty where that is known to be nothing.
struct Prefix {
  Item item;
  Int exists;
};
using Prefixes = SmallVector<Prefix, 0>;

class WarpScan {
public:
  WarpScan(Thread &thread, tile::ScanOp op)
      : thread(thread), b(thread.b), op(op), axis(op.getAxis()),
        layout(sm::layoutOf(op.getType(0))) {
    auto given = op->getAttrOfType<IntegerAttr>(scanSpanName);
    span = given ? given.getInt() : layout.covered(axis);
  }

  void lower() {
    Items items(layout.numRegisters());
    for (Value source : op.getSources())
      for (auto [item, value] : llvm::zip(items, thread.get(source)))
        item.push_back(value);
    for (auto [item, prefix] : llvm::zip(items, prefixesOf(items, layout.registers, 1)))
      item = after(prefix, item);
    for (OpResult result : op.getResults())
      thread.set(result, llvm::map_to_vector(items, [&](const Item &item) {
                   return item[result.getResultNumber()];
                 }));
  }

private:
  Item choose(Int condition, Item ifTrue, const Item &ifFalse) {
    for (auto [value, other] : llvm::zip(ifTrue, ifFalse))
      value = b.createOrFold<arith::SelectOp>(condition, value, other);
    return ifTrue;
  }

  Item combine(Item earlier, const Item &later) {
    earlier.append(later);
    thread.setAll(op.getBody()->getArguments(), earlier, op);
    return thread.lower(*op.getBody());
  }

  Item after(const Prefix &prefix, const Item &item) {
    return prefix.item.empty() ? item : choose(prefix.exists, combine(prefix.item, item), item);
  }

  Item fromLane(Item item, Int lane) {
    for (Value &value : item)
      value = hardware::fromLane(b, value, lane)[0];
    return item;
  }

  /// The place among `digits` of the one that steps by `stride` within the span, or -1.
  int placeOf(ArrayRef<sm::Digit> digits, int64_t stride) const {
    const sm::Digit *found = llvm::find_if(digits, [&](const sm::Digit &digit) {
      return digit.axis == axis && digit.stride == stride;
    });
    return stride >= span || found == digits.end() ? -1 : found - digits.begin();
  }

  /// `registers` number the `items`, each of which stands for `stride` elements.
  Prefixes prefixesOf(const Items &items, const sm::Digits &registers, int64_t stride) {
    if (stride >= span)
      return Prefixes(items.size());
    return placeOf(registers, stride) >= 0 ? alongRegisters(items, registers, stride)
                                           : acrossLanes(items, registers, stride);
  }

  Prefixes alongRegisters(const Items &items, const sm::Digits &registers, int64_t stride) {
    sm::Digits run, rest = registers;
    for (int place; (place = placeOf(rest, stride)) >= 0; rest.erase(rest.begin() + place)) {
      run.push_back(rest[place]);
      stride *= rest[place].radix;
    }
    size_t rank = tile::shapeOf(op.getType(0)).size();
    SmallVector<Run> groups(sm::countOf(rest));
    for (auto [number, group] : llvm::enumerate(groups)) {
      sm::Coordinates at = sm::coordinatesOf(rest, number, rank);
      for (; std::ssize(group) < sm::countOf(run); at[axis] += run[0].stride)
        group.push_back(sm::Layout{registers, {}, {}}.registerAt(at));
      if (op.getReverse())
        std::ranges::reverse(group);
    }

    Items totals;
    for (const Run &group : groups) {
      Item &total = totals.emplace_back(items[group[0]]);
      for (size_t i = 1; stride < span && i < group.size(); ++i)
        total = combine(total, items[group[i]]);
    }
    Prefixes prefixes(items.size());
    for (auto [group, outer] : llvm::zip(groups, prefixesOf(totals, rest, stride))) {
      prefixes[group[0]] = outer;
      for (auto [last, next] : llvm::zip(group, llvm::drop_begin(group)))
        prefixes[next] = {after(prefixes[last], items[last]), b.boolean(true)};
    }
    return prefixes;
  }

  /// At each digit, the lanes of the later half take in the last lane of the earlier half.
  Prefixes acrossLanes(Items items, const sm::Digits &registers, int64_t stride) {
    int flip = op.getReverse() ? sm::warpSize - 1 : 0, done = 0;
    Int own = thread.lane ^ flip, previous = thread.lane;
    for (int place; (place = placeOf(layout.lanes, stride)) >= 0; stride *= 2) {
      int bit = 1 << place;
      Int isLater = (own & bit) > 0, source = ((own & ~bit) | done) ^ flip;
      for (Item &item : items)
        item = after({fromLane(item, source), isLater}, item);
      previous = (own & done).equals(0).select(source, previous);
      done |= bit;
    }
    Items totals = items;
    if (stride < span)
      for (Item &total : totals)
        total = fromLane(total, (own | done) ^ flip);
    Prefixes prefixes = prefixesOf(totals, registers, stride);
    Int isLater = (own & done) > 0;
    for (auto [prefix, item] : llvm::zip(prefixes, items)) {
      Item inner = fromLane(item, previous);
      prefix = prefix.item.empty() ? Prefix{inner, isLater}
                                   : Prefix{choose(isLater, after(prefix, inner), prefix.item),
                                            isLater | prefix.exists};
    }
    return prefixes;
  }

  Thread &thread;
  Builder &b;
  tile::ScanOp op;
  int axis;
  const sm::Layout &layout;
  int64_t span;
};

Values lowerPick(Thread &thread, sm::PickOp op) {
  Placement from = thread.placementOf(op.getSource()), to = thread.placementOf(op);
  int axis = op.getAxis();
  int64_t span = op.getSpan(), place = op.getPlace(), within = 0, holder = 0;
  for (auto [bit, digit] : llvm::enumerate(from.layout.lanes))
    if (digit.axis == axis && digit.stride < span) {
      within |= 1 << bit;
      holder |= place & digit.stride ? 1 << bit : 0;
      place &= ~digit.stride;
    }
  Values source = thread.get(op.getSource()), registers;
  for (int64_t i = 0; i < to.numRegisters(); ++i) {
    sm::Coordinates at = to.offsetOf(i);
    at[axis] = at[axis] * span + place;
    registers.push_back(source[from.layout.registerAt(at)]);
  }
  return within ? hardware::fromLane(thread.b, registers, (thread.lane & ~within) | holder)
                : registers;
}

Values lowerRepeat(Thread &thread, sm::RepeatOp op) {
  Placement from = thread.placementOf(op.getSource()), to = thread.placementOf(op);
  Values source = thread.get(op.getSource()), registers;
  for (int64_t i = 0; i < to.numRegisters(); ++i) {
    sm::Coordinates at = to.offsetOf(i);
    at[op.getAxis()] /= static_cast<int64_t>(op.getSpan());
    registers.push_back(source[from.layout.registerAt(at)]);
  }
  return registers;
}

} // namespace

bool lowerScans(Thread &thread, Operation *op) {
  if (auto scan = dyn_cast<tile::ScanOp>(op))
    WarpScan(thread, scan).lower();
  else if (auto pick = dyn_cast<sm::PickOp>(op))
    thread.set(pick, lowerPick(thread, pick));
  else if (auto repeat = dyn_cast<sm::RepeatOp>(op))
    thread.set(repeat, lowerRepeat(thread, repeat));
  else
    return false;
  return true;
}

} // namespace tilec::codegen
