//===- Products.cpp - Lowers products -------------------------------------===//
#include "codegen/lower/Products.h"

#include "codegen/lower/SharedAccess.h"
#include "dialects/sm/Fragments.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <map>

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

RegisterOperand::RegisterOperand(Thread &thread, Value lhs)
    : b(thread.b), placement(thread.placementOf(lhs)), registers(thread.get(lhs)) {
  Int room = b.i32(placement.shape.back()) - thread.originIn(placement).back();
  if (placement.isPadded(placement.shape.size() - 1))
    for (auto [index, value] : llvm::enumerate(registers))
      value = arith::SelectOp::create(b, room > placement.offsetOf(index).back(), value,
                                      b.zero(value.getType()));
}

Values RegisterOperand::at(sm::Coordinates corner, int64_t k) const {
  corner.back() = k;
  Run fragment = fragmentOf(placement.layout, corner, sm::fragmentExtent);
  return b.pack(llvm::map_to_vector(fragment, [&](int64_t index) { return registers[index]; }));
}

namespace {

Value multiplyAdd(Builder &b, Value left, Value right, Value sum) {
  if (isa<FloatType>(sum.getType()))
    return math::FmaOp::create(b, left, right, sum);
  return b.wrap(left) * b.wrap(right) + b.wrap(sum);
}

/// A loop over K, in which each thread reads its own rows of `lhs` and columns of `rhs`.
void lowerFmaProduct(Thread &thread, sm::FmaProductOp op) {
  Builder &b = thread.b;
  Placement placement = thread.placementOf(op);
  Ints origin = thread.originIn(placement);
  size_t rank = origin.size();
  Type wide = op.getType().getElementType();
  auto step = [&](Int k, Values sums) {
    std::map<sm::Coordinates, Value> loaded;
    auto factor = [&](TypedValue<sm::BufferType> buffer, size_t contracted,
                      sm::Coordinates offset) {
      offset[contracted] = -1;
      Value &value = loaded[offset];
      if (value)
        return value;
      Ints at(rank, k);
      for (size_t axis = 0; axis < rank; ++axis)
        if (Int own = origin[axis] + offset[axis]; axis != contracted)
          at[axis] = placement.isPadded(axis) ? own.min(placement.shape[axis] - 1) : own;
      sm::BufferType type = buffer.getType();
      Type narrow = type.getTile().getElementType();
      Values words = b.load("shared", thread.integer(buffer) + offsetIn(b, type, at),
                            type.elementBytes(), b.boolean(true), b.pack(b.zero(narrow)));
      value = b.unpack(words, narrow, 1)[0];
      if (narrow != wide)
        value = isa<FloatType>(wide) ? Value(arith::ExtFOp::create(b, wide, value))
                                     : Value(b.wrap(value).to(wide.getIntOrFloatBitWidth()));
      return value;
    };
    for (auto [index, sum] : llvm::enumerate(sums)) {
      Value left = factor(op.getLhs(), rank - 1, placement.offsetOf(index));
      sum = multiplyAdd(b, left, factor(op.getRhs(), rank - 2, placement.offsetOf(index)), sum);
    }
    return sums;
  };
  int64_t depth = op.getLhs().getType().getShape().back();
  thread.set(op, b.loop(b.i32(0), b.i32(depth), b.i32(1), thread.get(op.getAcc()), step));
}

} // namespace

bool lowerProducts(Thread &thread, Operation *op) {
  if (auto product = dyn_cast<sm::WgmmaOp>(op)) {
    lowerWgmma(thread, product);
  } else if (auto pin = dyn_cast<sm::PinOp>(op)) {
    Values tied = thread.get(pin.getSource());
    thread.set(pin, thread.b.ptx(Builder::Purity::Ordered, "", ValueRange(tied), {}, tied));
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
