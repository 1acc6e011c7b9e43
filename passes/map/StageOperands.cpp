//===- StageOperands.cpp - Map products and their operands to hardware ----===//
//
// A product that tensor cores take becomes `sm.wgmma` or else `sm.mma`, and any other
// `sm.fma_product`. Operands go to shared memory: a window straight from its
// tensor, anything else from registers. Tensor cores transpose 16-bit buffers for
// free, and take a computed left operand from registers as it is. A window of other
// elements that lies across the contracted axis goes on from its buffer to registers.
//
//   dot(T(p), permute(load k[window]))  =>  copy k into %b; wgmma T(p), %b transposed
//
// A staged load's other users read it back from the buffer.
//
//===----------------------------------------------------------------------===//
#include "dialects/sm/Fragments.h"
#include "dialects/sm/WgmmaPlan.h"
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/ProductOperand.h"
#include "passes/analysis/Shapes.h"
#include "passes/analysis/TensorCores.h"

#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_STAGEOPERANDS
#include "passes/Passes.h.inc"

namespace {

/// A computed operand that is transposed would go through shared memory anyway. One that is made
/// before a loop of `wgmma` waits there too, and so holds no registers through the loop.
bool takesRegisters(tile::DotOp dot) {
  ProductOperand lhs(dot, ProductOperand::Left);
  if (auto loop = dot->getParentOfType<scf::ForOp>(); loop && !loop->hasAttr(programLoopName) &&
                                                      !lhs.window && fitsWgmma(dot) &&
                                                      loop.isDefinedOutsideOfLoop(lhs.source))
    return false;
  return canPingPongOperands(dot) ? !lhs.window && !lhs.transposed
                                  : !lhs.window || lhs.liesAcross();
}

class Stager {
public:
  explicit Stager(func::FuncOp kernel)
      : wholeRows(llvm::any_of(tensorCoreProductsOf(kernel), takesRegisters)) {}

  void lower(tile::DotOp dot) {
    ImplicitLocOpBuilder b(dot.getLoc(), dot);
    dot.replaceAllUsesWith(fitsTensorCores(dot) ? buildTensorCore(b, dot) : buildFma(b, dot));
    dot.erase();
  }

  /// Lets whatever still uses a staged load read its buffer.
  void rereadLoads() {
    for (auto [load, copy] : firstCopies) {
      ImplicitLocOpBuilder b(load->getLoc(), load);
      load->replaceAllUsesWith(sm::ReadOp::create(b, load->getResultTypes()[0], copy.getBuffer()));
      load->erase();
    }
  }

private:
  Value buildTensorCore(ImplicitLocOpBuilder &b, tile::DotOp dot) {
    ArrayRef<int64_t> shape = dot.getType().getShape();
    int m = shape.size() - 2, n = m + 1, numWarps = sm::numWarpsOf(dot);
    sm::Layout acc = fitsWgmma(dot) ? sm::WgmmaPlan(shape[m], shape[n], numWarps).accumulator()
                                    : sm::mmaAccumulator(shape, numWarps, wholeRows);
    int64_t depth = dot.getLhs().getType().getDimSize(n);
    auto stageMatrix = [&](const ProductOperand &operand, int contracted) {
      // Only along the contracted axis must the padding be zero, so the others may be read whole.
      SmallVector<int64_t> wanted;
      for (int axis = 0; axis <= n; ++axis)
        wanted.push_back(axis == contracted ? depth : acc.covered(axis));
      SmallVector<int64_t> padded = wanted;
      padded[contracted] = llvm::alignTo(depth, sm::depthBytes / operandBytesOf(dot));
      if (operand.transposed) {
        std::swap(wanted[m], wanted[n]);
        std::swap(padded[m], padded[n]);
      }
      int inner = canPingPongOperands(dot) ? operand.contiguous : operand.contracted;
      auto type = sm::BufferType::swizzled(padded, getElementTypeOrSelf(operand.source), inner);
      return stage(operand.source, inner == operand.contiguous ? operand.window : nullptr, type,
                   wanted);
    };
    ProductOperand lhs(dot, ProductOperand::Left), rhs(dot, ProductOperand::Right);
    for (const ProductOperand &operand : {lhs, rhs})
      if (!canPingPongOperands(dot) && operand.liesAcross())
        stageAsItLies(operand.source, operand.window);
    bool inRegisters = takesRegisters(dot), flipsLeft = lhs.transposed && !inRegisters;
    Value left = inRegisters ? dot.getLhs() : stageMatrix(lhs, n), right = stageMatrix(rhs, m);
    if (!fitsWgmma(dot))
      return sm::MmaOp::create(b, dot.getType(), left, right, dot.getAcc(), flipsLeft,
                               rhs.transposed, dot.getFormatAttr(), wholeRows);
    bool promotes = dot.getPromotes() && (depth > tile::promotionInterval || !isZero(dot.getAcc()));
    Value started = sm::WgmmaOp::create(b, dot.getType(), left, right, dot.getAcc(), flipsLeft,
                                        rhs.transposed, dot.getFormatAttr(), promotes);
    return sm::WaitOp::create(b, started, 0);
  }

  Value buildFma(ImplicitLocOpBuilder &b, tile::DotOp dot) {
    Value lhs = stageAsItLies(dot.getLhs(), windowLoadOf(dot.getLhs()));
    Value rhs = stageAsItLies(dot.getRhs(), windowLoadOf(dot.getRhs()));
    return sm::FmaProductOp::create(b, dot.getType(), lhs, rhs, dot.getAcc());
  }

  Value stageAsItLies(Value value, tile::LoadOp load) {
    ArrayRef<int64_t> shape = tile::shapeOf(value.getType());
    auto type =
        sm::BufferType::swizzled(shape, getElementTypeOrSelf(value), contiguousAxisOf(value));
    return stage(value, load, type, shape);
  }

  /// A buffer that holds `value`, filled where `value` is made: from registers, or else by a copy
  /// of the window that `load` reads, widened to `wanted`.
  Value stage(Value value, tile::LoadOp load, sm::BufferType type, ArrayRef<int64_t> wanted) {
    ImplicitLocOpBuilder b(value.getLoc(), value.getContext());
    Value &buffer = buffers[{value, type, b.getDenseI64ArrayAttr(wanted)}];
    if (buffer)
      return buffer;
    if (!load) {
      b.setInsertionPointAfterValue(value);
      buffer = sm::AllocOp::create(b, type, IntegerAttr());
      sm::WriteOp::create(b, value, buffer, nullptr);
      return buffer;
    }
    b.setInsertionPoint(load);
    buffer = sm::AllocOp::create(b, type, IntegerAttr());
    firstCopies.insert({load, sm::CopyOp::create(b, load.getView(), load.getIndices(), buffer,
                                                 Access(load).window, wanted)});
    return buffer;
  }

  bool wholeRows;
  DenseMap<std::tuple<Value, Type, Attribute>, Value> buffers;
  llvm::MapVector<Operation *, sm::CopyOp> firstCopies;
};

struct StageOperands : impl::StageOperandsBase<StageOperands> {
  void runOnOperation() override {
    Stager stager(getOperation());
    getOperation().walk([&](tile::DotOp dot) { stager.lower(dot); });
    stager.rereadLoads();
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};

} // namespace
} // namespace tilec
