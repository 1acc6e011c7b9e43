//===- Atomics.cpp - Lowers atomics ---------------------------------------===//
//
// Only an element's owner acts. What the hardware has no instruction for, such
// as the maximum of floats, is a loop of compare-and-swap. One that can change
// nothing is a load, so that programs which poll a flag do not queue for it.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/Atomics.h"

#include "codegen/lower/GlobalAccess.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec::codegen {
namespace {

/// The end of the name of the one instruction that does `op`, or nothing.
std::string instructionOf(tile::AtomicOp op) {
  using enum arith::AtomicRMWKind;
  Type element = getElementTypeOrSelf(op.getType());
  std::string width = std::to_string(element.getIntOrFloatBitWidth());
  if (op.getExpected())
    return "cas.b" + width;
  if (op.getKind() == addf && keepsSubnormals(op))
    return "";
  if (op.getKind() == addf && element.isBF16())
    return sm::targetOf(op).code.hasBf16Atomics ? "add.noftz.bf16" : "";
  if (op.getKind() == addf)
    return element.isF16() ? "add.noftz.f16" : "add.f" + width;
  constexpr std::pair<arith::AtomicRMWKind, const char *> names[] = {
      {addi, "add.u"}, {maxs, "max.s"}, {mins, "min.s"}, {maxu, "max.u"},   {minu, "min.u"},
      {andi, "and.b"}, {ori, "or.b"},   {xori, "xor.b"}, {assign, "exch.b"}};
  for (auto [kind, name] : names)
    if (kind == op.getKind() && width != "16")
      return name + width;
  return "";
}

bool onlyReads(tile::AtomicOp op) {
  using enum arith::AtomicRMWKind;
  return llvm::is_contained({addi, ori, xori}, op.getKind()) && isZero(op.getValue()) &&
         !op.getRelease();
}

class Atomic {
public:
  Atomic(Builder &b, tile::AtomicOp op)
      : b(b), op(op), element(getElementTypeOrSelf(op.getType())),
        bits(b.getIntegerType(element.getIntOrFloatBitWidth())), instruction(instructionOf(op)) {}

  /// Where `active`, applies `operands` at `address`. Gives the old value, or else zero.
  Value apply(Int address, Int active, Values operands) {
    Value old = swapsInALoop(op)
                    ? b.choose(
                          active, [&] { return Values{swapUntilDone(address, operands[0])}; },
                          [&] { return Values{b.zero(bits)}; })[0]
                    : issue(instruction, address, active, operands);
    return b.bitcast(old, element);
  }

private:
  Value issue(StringRef name, Int address, Int active, ArrayRef<Value> operands) {
    StringRef order = op.getAcquire() ? (op.getRelease() ? "acq_rel" : "acquire")
                                      : (op.getRelease() ? "release" : "relaxed");
    Values inputs{active, address};
    if (onlyReads(op)) {
      std::string text = llvm::formatv("@$1 ld.{0}.gpu.global.b{1} $0, [$2];", order,
                                       bits.getIntOrFloatBitWidth());
      return b.ptx(Builder::Purity::Ordered, text, bits, inputs, b.zero(bits))[0];
    }
    for (Value operand : operands)
      inputs.push_back(b.bitcast(operand, bits));
    // `red` does not wait for an answer.
    if (op->use_empty() && !op.getAcquire() && operands.size() == 1 && !name.starts_with("exch")) {
      b.ptx(Builder::Purity::Ordered,
            llvm::formatv("@$0 red.{0}.gpu.global.{1} [$1], $2;", order, name).str(), {}, inputs);
      return b.zero(bits);
    }
    std::string text = llvm::formatv("@$1 atom.{0}.gpu.global.{1} $0, [$2], $3{2};", order, name,
                                     operands.size() == 2 ? ", $4" : "");
    return b.ptx(Builder::Purity::Ordered, text, bits, inputs, b.zero(bits))[0];
  }

  Value swapUntilDone(Int address, Value value) {
    auto attempt = [&](OpBuilder &, Location, ValueRange guess) {
      Value updated = op.getKind() == arith::AtomicRMWKind::assign
                          ? value
                          : arith::getReductionOp(op.getKind(), b, op.getLoc(),
                                                  b.bitcast(guess[0], element), value);
      Int old = b.wrap(issue("cas.b" + std::to_string(bits.getIntOrFloatBitWidth()), address,
                             b.boolean(true), {guess[0], updated}));
      scf::ConditionOp::create(b, old.equals(b.wrap(guess[0])).equals(0), Value(old));
    };
    auto again = [&](OpBuilder &, Location, ValueRange old) { scf::YieldOp::create(b, old); };
    return scf::WhileOp::create(b, bits, b.zero(bits), attempt, again).getResult(0);
  }

  Builder &b;
  tile::AtomicOp op;
  Type element, bits;
  std::string instruction;
};

} // namespace

bool swapsInALoop(tile::AtomicOp op) { return instructionOf(op).empty() && !onlyReads(op); }

bool lowerAtomics(Thread &thread, Operation *op) {
  auto atomic = dyn_cast<tile::AtomicOp>(op);
  if (!atomic)
    return false;
  Placement placement = thread.placementOf(atomic);
  GlobalAccess access(thread, op, placement, thread.originIn(placement),
                      thread.get(atomic.getMask()), thread.ownsElements(placement));
  Values expected = thread.get(atomic.getExpected()), registers = thread.get(atomic.getValue());
  if (Access(op).vectorWidth() > 1) {
    access.add(registers);
    return true;
  }
  Atomic emitter(thread.b, atomic);
  for (auto [index, value] : llvm::enumerate(registers))
    value = emitter.apply(access.addressOf(index), access.isActive(index),
                          expected.empty() ? Values{value} : Values{expected[index], value});
  thread.set(atomic, registers);
  return true;
}

} // namespace tilec::codegen
