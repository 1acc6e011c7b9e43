//===- Products.cpp - Lowers products -------------------------------------===//
//
// A `wgmma` product is one block of inline PTX, from its fence to its commit,
// with the accumulators tied through it and through the wait. LLVM can then put
// nothing that touches them in between, which would make ptxas serialise it.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/SharedAccess.h"
#include "dialects/sm/WgmmaPlan.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir;

namespace tilec::codegen {
namespace {

/// An operand in shared memory. `free` is its buffer's axis that is not contracted.
class Matrix {
public:
  Matrix(Thread &thread, Value buffer, int free, Int groupStart)
      : type(cast<sm::BufferType>(buffer.getType())), free(free) {
    Ints corner(2, thread.b.i32(0));
    corner[free] = groupStart;
    // In units of 16 bytes. Bits 0-13 are the address, and 16-29 the step to the next panel.
    Int address = thread.integer(buffer) + offsetIn(thread.b, type, corner);
    low = (address >> 4 & 0x3fff) | (isFreeMajor() ? type.panelBytes() >> 4 << 16 : 0);
  }

  /// Whether the contiguous axis is M or N, which the instruction calls transposed.
  bool isFreeMajor() const { return type.getInner() == free; }

  /// Bits 32-45 are the step to the next eight rows, and 62-63 name the swizzle.
  Value descriptor(int64_t start, int64_t k) const {
    sm::Coordinates corner(2, k);
    corner[free] = start;
    uint64_t mode = type.getSwizzle() == 128 ? 1 : type.getSwizzle() == 64 ? 2 : 3;
    uint64_t high = mode << 30 | type.getSwizzle() * sm::swizzleRows >> 4;
    return (low + (type.offsetOf(corner) >> 4)).zeroExtended(64) | static_cast<int64_t>(high << 32);
  }

private:
  sm::BufferType type;
  int free;
  Int low;
};

/// The registers of rows `row` and `row + 8` over `count` columns, in the instruction's order.
Run fragmentOf(const sm::Layout &layout, int64_t row, int64_t column, int64_t count) {
  Run registers;
  for (int64_t i = 0; i < count / 2; ++i)
    registers.push_back(layout.registerAt({row + i / 2 % 2 * 8, column + i / 4 * 8 + i % 2}));
  return registers;
}

/// The registers of a left operand, with zeros for its padding along K.
Values lhsRegisters(Thread &thread, Value lhs) {
  Placement placement = thread.placementOf(lhs);
  Values registers = thread.get(lhs);
  Int room = thread.b.i32(placement.shape[1]) - thread.originIn(placement)[1];
  if (placement.isPadded(1))
    for (auto [index, value] : llvm::enumerate(registers))
      value = arith::SelectOp::create(thread.b, room > placement.offsetOf(index)[1], value,
                                      thread.b.zero(value.getType()));
  return registers;
}

void lowerWgmma(Thread &thread, sm::WgmmaOp op) {
  Builder &b = thread.b;
  Placement placement = thread.placementOf(op);
  sm::WgmmaPlan plan(placement.shape[0], placement.shape[1], thread.numWarps);
  Ints warpOrigin = thread.warpOriginIn(placement);
  Matrix rhs(thread, op.getRhs(), !op.getRhsTransposed(), warpOrigin[1]);
  std::optional<Matrix> lhs;
  Values inRegisters;
  if (isa<sm::BufferType>(op.getLhs().getType()))
    lhs.emplace(thread, op.getLhs(), op.getLhsTransposed(), warpOrigin[0] & -sm::wgmmaRows);
  else
    inRegisters = lhsRegisters(thread, op.getLhs());

  Values acc = thread.get(op.getAcc()), inputs;
  auto pass = [&](ArrayRef<Value> values) {
    size_t first = acc.size() + inputs.size();
    llvm::append_range(inputs, values);
    return values.size() == 1 ? "$" + std::to_string(first) : operandList(first, values.size());
  };
  auto passLhs = [&](int64_t row, int64_t k) {
    if (lhs)
      return pass(lhs->descriptor(row, k));
    Run fragment = fragmentOf(sm::layoutOf(op.getLhs().getType()), row, k, sm::wgmmaDepth);
    return pass(b.pack(llvm::map_to_vector(fragment, [&](int64_t i) { return inRegisters[i]; })));
  };

  sm::BufferType rhsType = op.getRhs().getType();
  StringRef element = rhsType.getTile().getElementType().isF16() ? "f16" : "bf16";
  bool startsAtZero = isZero(op.getAcc());
  std::string text = "wgmma.fence.sync.aligned;\n";
  for (int64_t k = 0; k < rhsType.getShape()[op.getRhsTransposed()]; k += sm::wgmmaDepth) {
    for (int64_t row = 0; row < plan.paddedRows(); row += sm::wgmmaRows) {
      if (placement.layout.registerAt({row, 0}) < 0)
        continue; // Another warpgroup's band.
      for (int64_t column = 0; column < plan.columns; column += sm::wgmmaMaxColumns) {
        int64_t width = std::min(plan.columns - column, sm::wgmmaMaxColumns);
        Run results = fragmentOf(placement.layout, row, column, width);
        std::string left = passLhs(row, k), right = pass(rhs.descriptor(column, k));
        text += llvm::formatv("\twgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {{${2:$[, "
                              "$]}}, {3}, {4}, {5}, 1, 1{6}, {7};\n",
                              width, element, llvm::make_range(results.begin(), results.end()),
                              left, right, k > 0 || !startsAtZero ? 1 : 0,
                              !lhs                 ? ""
                              : lhs->isFreeMajor() ? ", 1"
                                                   : ", 0",
                              rhs.isFreeMajor() ? 1 : 0);
      }
    }
  }
  text += "\twgmma.commit_group.sync.aligned;";
  thread.set(op, b.ptx(Builder::Purity::Ordered, text, ValueRange(acc), inputs,
                       startsAtZero ? Values() : acc));
}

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
  } else if (auto wait = dyn_cast<sm::WaitOp>(op)) {
    Values acc = thread.get(wait.getSource());
    std::string text = "wgmma.wait_group.sync.aligned " + std::to_string(wait.getPending()) + ";";
    thread.set(wait, thread.b.ptx(Builder::Purity::Ordered, text, ValueRange(acc), {}, acc));
  } else if (auto product = dyn_cast<sm::FmaProductOp>(op)) {
    lowerFmaProduct(thread, product);
  } else {
    return false;
  }
  return true;
}

} // namespace tilec::codegen
