//===- Wgmma.cpp - Lowers products to `wgmma` -----------------------------===//
//
// A `wgmma` product is one block of inline PTX, from its fence to its commit,
// with the accumulators tied through it and through the wait. LLVM can then put
// nothing that touches them in between, which would make ptxas serialise it.
//
// One that promotes its sums goes a piece at a time instead: into spare registers,
// which are waited for and added. Another warpgroup has the tensor cores meanwhile.
//
//===----------------------------------------------------------------------===//
#include "codegen/lower/Products.h"
#include "codegen/lower/SharedAccess.h"
#include "dialects/sm/Fragments.h"
#include "dialects/sm/WgmmaPlan.h"
#include "passes/analysis/Registers.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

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

/// The registers of one instruction's result, whose corner is at `row` and `column`.
struct Piece {
  int64_t row, column, width;
  Run registers;
};

/// `acc`, once `flight` and all but the newest `pending` products are complete.
Values complete(Builder &b, const Thread::InFlight &flight, Values acc, int pending,
                bool standsAlone = false) {
  const Values &tied = flight.piece.empty() ? acc : flight.piece;
  std::string text = "wgmma.wait_group.sync.aligned " + std::to_string(pending) + ";";
  if (standsAlone) // In a loop that never repeats.
    text = "{ .reg .pred p; .reg .b32 n; W: " + text +
           " mov.u32 n, %nsmid; setp.eq.u32 p, n, 0; @p bra W; }";
  // As its inputs, the left operand's registers are not given to anything else before this.
  Values sums = b.ptx(Builder::Purity::Ordered, text, ValueRange(tied), flight.operands, tied);
  for (auto [place, sum] : llvm::zip(flight.places, sums))
    acc[place] = arith::AddFOp::create(b, acc[place], sum);
  return flight.piece.empty() ? sums : acc;
}

class Wgmma {
public:
  Wgmma(Thread &thread, sm::WgmmaOp op)
      : thread(thread), op(op), placement(thread.placementOf(op)),
        plan(placement.shape[0], placement.shape[1], thread.numWarps),
        warpOrigin(thread.warpOriginIn(placement)),
        rhs(thread, op.getRhs(), !op.getRhsTransposed(), warpOrigin[1]) {
    if (isa<sm::BufferType>(op.getLhs().getType()))
      lhs.emplace(thread, op.getLhs(), op.getLhsTransposed(), warpOrigin[0] & -sm::wgmmaRows);
    else
      inRegisters.emplace(thread, op.getLhs());
  }

  Values lower() {
    Values acc = thread.get(op.getAcc());
    int64_t depth = op.getRhs().getType().getShape()[op.getRhsTransposed()];
    flight = thread.inFlight.lookup(op.getAcc());
    if (!op.getPromotes())
      acc = start(pieces(), 0, depth, acc, isZero(op.getAcc()));
    for (int64_t k = 0; k < depth && op.getPromotes(); k += tile::promotionInterval)
      for (Piece piece : pieces()) {
        if (!flight.piece.empty())
          acc = complete(thread.b, std::exchange(flight, {}), acc, 0);
        flight.places = piece.registers;
        std::iota(piece.registers.begin(), piece.registers.end(), 0);
        flight.piece = start(piece, k, std::min(depth, k + tile::promotionInterval),
                             ArrayRef(acc).take_front(flight.places.size()), /*startsAtZero=*/true);
      }
    thread.inFlight[op] = flight;
    return acc;
  }

private:
  SmallVector<Piece> pieces() const {
    int64_t widest = widestInstructionOf(op);
    SmallVector<Piece> all;
    for (int64_t row = 0; row < plan.paddedRows(); row += sm::wgmmaRows) {
      if (placement.layout.registerAt({row, 0}) < 0)
        continue; // Another warpgroup's band.
      for (int64_t column = 0; column < plan.columns; column += widest) {
        int64_t width = std::min(plan.columns - column, widest);
        all.push_back({row, column, width, fragmentOf(placement.layout, {row, column}, width)});
      }
    }
    return all;
  }

  /// Adds the terms from `first` to `end` to `acc`, which `pieces` number.
  Values start(ArrayRef<Piece> pieces, int64_t first, int64_t end, ArrayRef<Value> acc,
               bool startsAtZero) {
    Values inputs;
    auto pass = [&](ArrayRef<Value> values) {
      size_t number = acc.size() + inputs.size();
      llvm::append_range(inputs, values);
      return values.size() == 1 ? "$" + std::to_string(number) : operandList(number, values.size());
    };
    auto passLhs = [&](int64_t row, int64_t k) {
      if (lhs)
        return pass(lhs->descriptor(row, k));
      Values words = inRegisters->at({row, 0}, k);
      llvm::append_range(flight.operands, words);
      return pass(words);
    };

    sm::BufferType rhsType = op.getRhs().getType();
    int64_t step = sm::depthBytes / rhsType.elementBytes();
    bool isFloat = op.getType().getElementType().isF32();
    std::string types = llvm::formatv("k{0}.{1}.{2}.{2}", step, isFloat ? "f32" : "s32",
                                      operandTypeOf(rhsType, op.getFormat()));
    // Floats have a sign for each operand, and 16-bit ones say which buffers are transposed.
    std::string options = isFloat ? ", 1, 1" : "";
    if (rhsType.elementBytes() == 2)
      for (const Matrix *matrix : {lhs ? &*lhs : nullptr, &rhs})
        options += !matrix ? "" : matrix->isFreeMajor() ? ", 1" : ", 0";
    std::string text = "wgmma.fence.sync.aligned;\n";
    for (int64_t k = first; k < end; k += step)
      for (const auto &[row, column, width, results] : pieces) {
        std::string left = passLhs(row, k), right = pass(rhs.descriptor(column, k));
        text += llvm::formatv("\twgmma.mma_async.sync.aligned.m64n{0}{1} {{${2:$[, "
                              "$]}}, {3}, {4}, {5}{6};\n",
                              width, types, llvm::make_range(results.begin(), results.end()), left,
                              right, k > first || !startsAtZero ? 1 : 0, options);
      }
    text += "\twgmma.commit_group.sync.aligned;";
    return thread.b.ptx(Builder::Purity::Ordered, text, ValueRange(acc), inputs,
                        startsAtZero ? ArrayRef<Value>() : acc);
  }

  Thread &thread;
  sm::WgmmaOp op;
  Placement placement;
  sm::WgmmaPlan plan;
  Ints warpOrigin;
  Matrix rhs;
  std::optional<Matrix> lhs;
  std::optional<RegisterOperand> inRegisters;
  Thread::InFlight flight;
};

} // namespace

void lowerWgmma(Thread &thread, sm::WgmmaOp op) { thread.set(op, Wgmma(thread, op).lower()); }

void lowerWait(Thread &thread, sm::WaitOp wait) {
  // Under a branch, ptxas serialises a loop's products if the block of their last wait also reads
  // the sums. Unless the loop's length is known, the test of whether it ran ends that block.
  auto loop = wait.getSource().getDefiningOp<scf::ForOp>();
  bool standsAlone = loop && loop.getStaticTripCount() && loop->getParentOfType<scf::IfOp>();
  thread.set(wait, complete(thread.b, thread.inFlight.lookup(wait.getSource()),
                            thread.get(wait.getSource()), wait.getPending(), standsAlone));
}

} // namespace tilec::codegen
