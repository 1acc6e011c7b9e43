//===- Mma.cpp - Lowers products to `ldmatrix` and `mma.sync` -------------===//
#include "codegen/lower/Hardware.h"
#include "codegen/lower/Products.h"
#include "codegen/lower/SharedAccess.h"
#include "dialects/sm/Fragments.h"

#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir;

namespace tilec::codegen {
namespace {

/// An operand in shared memory, read in blocks of 16 lines by 32 bytes of K.
class Blocks {
public:
  /// `origin` is the warp's in the result, and `contracted` this operand's axis for K.
  Blocks(Thread &thread, Value buffer, bool transposed, Ints origin, size_t contracted)
      : b(thread.b), transposed(transposed), contracted(contracted) {
    auto type = cast<sm::BufferType>(buffer.getType());
    size_t m = origin.size() - 2, n = m + 1;
    origin[contracted] = b.i32(0);
    // Lanes 8q to 8q + 7 give the rows of quarter q. Quarters go down first, in either operand.
    auto half = [&](size_t axis) { return axis == contracted ? 16 / type.elementBytes() : 8; };
    origin[m] = origin[m] + thread.lane / 8 % 2 * half(m);
    origin[n] = origin[n] + thread.lane / 16 * half(n);
    size_t inner = transposed ? m + n - type.getInner() : type.getInner();
    origin[m + n - inner] = origin[m + n - inner] + thread.lane % 8;
    acrossK = inner != contracted;
    if (transposed)
      std::swap(origin[m], origin[n]);
    rows.emplace(b, type, thread.integer(buffer), origin);
  }

  /// The block at `k` that the block of the result at `corner` needs.
  const Values &at(sm::Coordinates corner, int64_t k) {
    corner[contracted] = k;
    if (transposed)
      std::swap(corner.end()[-2], corner.back());
    Values &words = loaded[corner];
    if (words.empty())
      words = hardware::loadMatrices(b, rows->addressOf(corner), acrossK);
    return words;
  }

private:
  Builder &b;
  bool transposed, acrossK;
  size_t contracted;
  std::optional<SharedAccess> rows;
  std::map<sm::Coordinates, Values> loaded;
};

} // namespace

void lowerMma(Thread &thread, sm::MmaOp op) {
  Builder &b = thread.b;
  Placement placement = thread.placementOf(op);
  Ints origin = thread.warpOriginIn(placement);
  size_t m = origin.size() - 2, n = m + 1;
  Blocks rhs(thread, op.getRhs(), op.getRhsTransposed(), origin, m);
  std::optional<Blocks> lhs;
  std::optional<RegisterOperand> inRegisters;
  if (isa<sm::BufferType>(op.getLhs().getType()))
    lhs.emplace(thread, op.getLhs(), op.getLhsTransposed(), origin, n);
  else
    inRegisters.emplace(thread, op.getLhs());

  sm::BufferType rhsType = op.getRhs().getType();
  Type wide = op.getType().getElementType();
  int64_t step = sm::depthBytes / rhsType.elementBytes();
  std::string text =
      llvm::formatv("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} {3}, {4}, {5}, {6};", step,
                    wide.isF32() ? "f32" : "s32", operandTypeOf(rhsType, op.getFormat()),
                    operandList(0, 4), operandList(4, 4), operandList(8, 2), operandList(10, 4));
  // Column by column, so that only one block of the right operand is live.
  SmallVector<sm::Coordinates> corners;
  for (int64_t index = 0; index < placement.numRegisters(); ++index)
    if (sm::Coordinates at = placement.offsetOf(index);
        at[m] % sm::fragmentExtent == 0 && at[n] % sm::fragmentExtent == 0)
      corners.push_back(at);
  llvm::sort(corners, [&](sm::Coordinates left, sm::Coordinates right) {
    std::swap(left[m], left[n]);
    std::swap(right[m], right[n]);
    return left < right;
  });

  Values acc = thread.get(op.getAcc());
  int64_t depth = rhsType.getShape()[op.getRhsTransposed() ? n : m];
  for (int64_t k = 0; k < depth; k += step) {
    for (const sm::Coordinates &corner : corners) {
      Values left = lhs ? lhs->at(corner, k) : inRegisters->at(corner, k);
      ArrayRef<Value> right = rhs.at(corner, k);
      Run block = fragmentOf(placement.layout, corner, sm::fragmentExtent);
      for (size_t half : {0, 1}) {
        Values inputs = left;
        llvm::append_range(inputs, right.slice(2 * half, 2));
        ArrayRef<int64_t> registers = ArrayRef(block).slice(4 * half, 4);
        for (int64_t index : registers)
          inputs.push_back(acc[index]);
        Values sums = b.ptx(Builder::Purity::Ordered, text, SmallVector<Type>(4, wide), inputs);
        for (auto [index, sum] : llvm::zip(registers, sums))
          acc[index] = sum;
      }
    }
  }
  thread.set(op, acc);
}

} // namespace tilec::codegen
