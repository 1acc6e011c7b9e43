//===- Products.h - What the kinds of product share -----------------------===//
#pragma once

#include "codegen/lower/Thread.h"

namespace tilec::codegen {

/// The registers of 16 rows and `width` columns from `corner`, in the instructions' order.
Run fragmentOf(const sm::Layout &layout, llvm::ArrayRef<int64_t> corner, int64_t width);

/// PTX's name for the elements of `rhs`, which have the `format` of `tile.dot`.
llvm::StringRef operandTypeOf(sm::BufferType rhs, std::optional<llvm::StringRef> format);

/// A left operand in registers, with zeros for its padding along K.
class RegisterOperand {
public:
  RegisterOperand(Thread &thread, mlir::Value lhs);

  /// The four words at `k` that the block of the result at `corner` needs.
  Values at(sm::Coordinates corner, int64_t k) const;

private:
  Builder &b;
  Placement placement;
  Values registers;
};

void lowerWgmma(Thread &thread, sm::WgmmaOp op);
void lowerWait(Thread &thread, sm::WaitOp wait);
void lowerMma(Thread &thread, sm::MmaOp op);
void lowerFmaProduct(Thread &thread, sm::FmaProductOp op);

} // namespace tilec::codegen
