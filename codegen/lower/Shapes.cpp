//===- Shapes.cpp - Lowers the ops that make and rearrange tiles ----------===//
//
// Layouts were chosen so that only a conversion moves data, and only in a warp.
//
//===----------------------------------------------------------------------===//
#include "passes/analysis/Shapes.h"
#include "passes/analysis/Steps.h"

#include "codegen/lower/Hardware.h"
#include "codegen/lower/Thread.h"
#include <numeric>

using namespace mlir;

namespace tilec::codegen {
namespace {

Values lowerIota(Thread &thread, tile::IotaOp op) {
  Placement placement = thread.placementOf(op);
  Int origin = thread.originIn(placement)[op.getAxis()];
  origin = origin.zeroExtended(op.getType().getElementTypeBitWidth());
  Values registers;
  for (int64_t i = 0; i < placement.numRegisters(); ++i)
    registers.push_back(origin + placement.offsetOf(i)[op.getAxis()]);
  return registers;
}

Values lowerBelow(Thread &thread, tile::BelowOp op) {
  constexpr int64_t reach = int64_t{1} << 30;
  Placement placement = thread.placementOf(op);
  Int room = thread.integer(op.getBound()).clamped(-reach, reach).to(32);
  for (auto [slope, origin] : llvm::zip(op.getSlopes(), thread.originIn(placement)))
    room = room - origin * slope;
  // Where `room` is a multiple of some grain, one comparison serves a whole run of elements.
  int64_t grain = alignmentOf(op.getBound());
  for (auto [axis, slope] : llvm::enumerate(op.getSlopes()))
    grain = slope ? std::gcd(grain, placement.layout.runAlong(axis)) : grain;
  Values registers;
  for (int64_t i = 0; i < placement.numRegisters(); ++i) {
    int64_t height = 0;
    for (auto [slope, offset] : llvm::zip(op.getSlopes(), placement.offsetOf(i)))
      height += slope * offset;
    registers.push_back(room > static_cast<int32_t>(height & -grain));
  }
  return registers;
}

/// Picks each register of `to` from `source`.
Values rename(const Placement &from, ArrayRef<Value> source, const Placement &to,
              ArrayRef<int> sourceAxes) {
  Values registers;
  for (int64_t i = 0; i < to.numRegisters(); ++i) {
    sm::Coordinates at(from.shape.size(), 0);
    for (auto [axis, offset] : llvm::zip(sourceAxes, to.offsetOf(i)))
      if (axis >= 0)
        at[axis] = offset;
    // Only padding can be missing, and any value will do for that.
    registers.push_back(source[std::max<int64_t>(from.layout.registerAt(at), 0)]);
  }
  return registers;
}

Values lowerPanel(Thread &thread, sm::PanelOp op) {
  Placement from = thread.placementOf(op.getSource()), to = thread.placementOf(op);
  Values source = thread.get(op.getSource()), registers;
  for (int64_t i = 0; i < to.numRegisters(); ++i) {
    sm::Coordinates at = to.offsetOf(i);
    at.back() += int64_t(op.getColumn());
    registers.push_back(source[from.layout.registerAt(at)]);
  }
  return registers;
}

/// Trades a lane digit for the register digit `want`. Of each pair of registers that the latter
/// tells apart, a lane keeps the one that matches its own digit, and swaps the other.
void trade(Thread &thread, Values &registers, sm::Layout &layout, int bit, const sm::Digit &want) {
  Builder &b = thread.b;
  sm::Digit *held = llvm::find(layout.registers, want);
  int64_t weight = sm::countOf(ArrayRef(layout.registers.begin(), held));
  Int isHigh = (thread.lane >> bit).to(1);
  SmallVector<int64_t> lows;
  Values sent;
  for (int64_t low = 0; low < std::ssize(registers); ++low)
    if (low / weight % 2 == 0) {
      lows.push_back(low);
      sent.push_back(arith::SelectOp::create(b, isHigh, registers[low], registers[low + weight]));
    }
  for (auto [low, received] : llvm::zip(lows, hardware::butterfly(b, sent, 1 << bit))) {
    registers[low] = arith::SelectOp::create(b, isHigh, received, registers[low]);
    registers[low + weight] = arith::SelectOp::create(b, isHigh, registers[low + weight], received);
  }
  std::swap(*held, layout.lanes[bit]);
}

Values lowerConvert(Thread &thread, sm::ConvertOp op) {
  Placement from = thread.placementOf(op.getSource()), to = thread.placementOf(op);
  auto axes = llvm::to_vector(llvm::seq<int>(to.shape.size()));
  Values registers = thread.get(op.getSource());
  Type element = op.getType().getElementType();
  SmallVector<int> order = from.layout.tradesTo(to.layout).value_or(SmallVector<int>());

  // Narrow elements that no trade parts move as one word.
  sm::Digits word = llvm::filter_to_vector<8>(from.layout.registers, [&](const sm::Digit &digit) {
    return digit.radix == 2 && !llvm::is_contained(to.layout.lanes, digit);
  });
  unsigned width = element.getIntOrFloatBitWidth();
  size_t digits = width == 8 ? 2 : width == 16 ? 1 : 0;
  word.truncate(!order.empty() && word.size() >= digits ? digits : 0);
  Placement now = from;
  llvm::erase_if(now.layout.registers,
                 [&](const sm::Digit &digit) { return llvm::is_contained(word, digit); });
  auto byWords = [&] {
    Placement all = now;
    all.layout.registers.insert(all.layout.registers.begin(), word.begin(), word.end());
    return all;
  };
  if (!word.empty())
    registers = thread.b.pack(rename(from, registers, byWords(), axes));
  for (int bit : order)
    trade(thread, registers, now.layout, bit, to.layout.lanes[bit]);
  if (!word.empty())
    registers = thread.b.unpack(registers, element, from.numRegisters());
  return rename(byWords(), registers, to, axes);
}

} // namespace

bool lowerShapes(Thread &thread, Operation *op) {
  if (auto iota = dyn_cast<tile::IotaOp>(op))
    thread.set(iota, lowerIota(thread, iota));
  else if (auto below = dyn_cast<tile::BelowOp>(op))
    thread.set(below, lowerBelow(thread, below));
  else if (auto splat = dyn_cast<tile::SplatOp>(op))
    thread.set(splat,
               Values(thread.placementOf(splat).numRegisters(), thread.get(splat.getSource())[0]));
  else if (auto convert = dyn_cast<sm::ConvertOp>(op))
    thread.set(convert, lowerConvert(thread, convert));
  else if (auto panel = dyn_cast<sm::PanelOp>(op))
    thread.set(panel, lowerPanel(thread, panel));
  else if (auto axes = sourceAxesOf(op))
    thread.set(op->getResult(0),
               rename(thread.placementOf(op->getOperand(0)), thread.get(op->getOperand(0)),
                      thread.placementOf(op->getResult(0)), *axes));
  else if (reshapesInPlace(op))
    thread.set(op->getResult(0), thread.get(op->getOperand(0)));
  else
    return false;
  return true;
}

} // namespace tilec::codegen
