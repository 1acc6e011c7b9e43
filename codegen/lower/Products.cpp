//===- Products.cpp - Lowers products -------------------------------------===//
#include "codegen/lower/Products.h"

#include "dialects/sm/Fragments.h"

using namespace mlir;

namespace tilec::codegen {

Run fragmentOf(const sm::Layout &layout, ArrayRef<int64_t> corner, int64_t width) {
  Run registers;
  for (int64_t i = 0; i < width / 2; ++i) {
    sm::Coordinates at(corner);
    at.end()[-2] += i / 2 % 2 * 8;
    at.back() += i / 4 * 8 + i % 2;
    registers.push_back(layout.registerAt(at));
  }
  return registers;
}

StringRef operandTypeOf(sm::BufferType rhs, std::optional<StringRef> format) {
  Type element = rhs.getTile().getElementType();
  return format.value_or(element.isF16() ? "f16" : element.isBF16() ? "bf16" : "s8");
}

RegisterOperand::RegisterOperand(Thread &thread, Value lhs)
    : b(thread.b), placement(thread.placementOf(lhs)), registers(thread.get(lhs)) {
  Int room = b.i32(placement.shape.back()) - thread.originIn(placement).back();
  if (placement.isPadded(placement.shape.size() - 1))
    for (auto [index, value] : llvm::enumerate(registers))
      value = arith::SelectOp::create(b, room > placement.offsetOf(index).back(), value,
                                      b.zero(value.getType()));
}

Values RegisterOperand::at(sm::Coordinates corner, int64_t k) const {
  int64_t perWord = 4 / sm::bytesOf(registers[0].getType()), top = corner.end()[-2];
  Values elements;
  for (int64_t word = 0; word < 4; ++word)
    for (int64_t i = 0; i < perWord; ++i) {
      corner.end()[-2] = top + word % 2 * 8;
      corner.back() = k + word / 2 * 4 * perWord + i;
      elements.push_back(registers[placement.layout.registerAt(corner)]);
    }
  return b.pack(elements);
}

static void lowerPin(Thread &thread, sm::PinOp pin) {
  Builder &b = thread.b;
  Type element = pin.getType().getElementType();
  Values registers = thread.get(pin.getSource());
  size_t count = registers.size();
  // Inline PTX takes narrower and wider elements only as words.
  bool isWord = sm::bytesOf(element) == 4;
  if (!isWord) {
    registers.resize(llvm::alignTo(count, 4), registers.back());
    registers = b.pack(registers);
  }
  registers = b.ptx(Builder::Purity::Ordered, "", ValueRange(registers), {}, registers);
  thread.set(pin, isWord ? registers : b.unpack(registers, element, count));
}

bool lowerProducts(Thread &thread, Operation *op) {
  if (auto product = dyn_cast<sm::WgmmaOp>(op)) {
    lowerWgmma(thread, product);
  } else if (auto pin = dyn_cast<sm::PinOp>(op)) {
    lowerPin(thread, pin);
  } else if (auto wait = dyn_cast<sm::WaitOp>(op)) {
    lowerWait(thread, wait);
  } else if (auto product = dyn_cast<sm::MmaOp>(op)) {
    lowerMma(thread, product);
  } else if (auto product = dyn_cast<sm::FmaProductOp>(op)) {
    lowerFmaProduct(thread, product);
  } else {
    return false;
  }
  return true;
}

} // namespace tilec::codegen
