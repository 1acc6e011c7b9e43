//===- LinearForm.cpp - An i64 as a sum of multiples of other values ------===//
#include "passes/analysis/LinearForm.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec {

void LinearForm::add(Value value, uint64_t factor) {
  Operation *op = --budget > 0 ? value.getDefiningOp() : nullptr;
  APInt known;
  if (matchPattern(value, m_ConstantInt(&known))) {
    offset += factor * known.getSExtValue();
  } else if (isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
    add(op->getOperand(0), factor);
    add(op->getOperand(1), isa<arith::AddIOp>(op) ? factor : -factor);
  } else if (isa_and_present<arith::MulIOp>(op) &&
             matchPattern(op->getOperand(1), m_ConstantInt(&known))) {
    add(op->getOperand(0), factor * known.getSExtValue());
  } else {
    factors[value] += factor;
  }
}

std::optional<int64_t> LinearForm::constant() const {
  if (llvm::any_of(factors, [](const auto &each) { return each.second != 0; }))
    return std::nullopt;
  return offset;
}

} // namespace tilec
