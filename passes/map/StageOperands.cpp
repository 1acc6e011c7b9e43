//===- StageOperands.cpp - Map products and their operands to hardware ----===//
//
// A 16-bit product becomes `sm.wgmma` or else `sm.mma`, and any other product
// `sm.fma_product`. Operands go to shared memory: a window straight from its
// tensor, anything else from registers. Tensor cores transpose buffers for free,
// and take a computed left operand from registers as it is.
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
#include "passes/analysis/TensorCores.h"

#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_STAGEOPERANDS
#include "passes/Passes.h.inc"

namespace {

/// An operand, with any transpositions of its last two axes taken off.
struct Operand {
  explicit Operand(Value value) : source(value) {
    auto swapped = llvm::to_vector(llvm::seq<int>(tile::shapeOf(value.getType()).size()));
    std::swap(swapped.end()[-2], swapped.back());
    tile::PermuteOp permute;
    while ((permute = source.getDefiningOp<tile::PermuteOp>()) &&
           permute.getOrder() == ArrayRef(swapped)) {
      transposed = !transposed;
      source = permute.getSource();
    }
  }
  Value source;
  bool transposed = false;
};

tile::LoadOp windowLoadOf(Value value) {
  auto load = value.getDefiningOp<tile::LoadOp>();
  return load && !load.getMask() && !load.getOther() && Access(load).isWindow() ? load : nullptr;
}

bool takesRegisters(tile::DotOp dot) { return !windowLoadOf(Operand(dot.getLhs()).source); }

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
    auto stageMatrix = [&](const Operand &operand, int contracted) {
      // Only along the contracted axis must the padding be zero, so the others may be read whole.
      SmallVector<int64_t> wanted;
      for (int axis = 0; axis <= n; ++axis)
        wanted.push_back(axis == contracted ? depth : acc.covered(axis));
      SmallVector<int64_t> padded = wanted;
      padded[contracted] = llvm::alignTo(depth, sm::fragmentExtent);
      if (operand.transposed) {
        std::swap(wanted[m], wanted[n]);
        std::swap(padded[m], padded[n]);
      }
      tile::LoadOp load = windowLoadOf(operand.source);
      int inner = load && Access(load).likelyContiguousAxis() == m ? m : n;
      Type element = getElementTypeOrSelf(operand.source);
      return stage(operand.source, sm::BufferType::swizzled(padded, element, inner), wanted);
    };
    Operand lhs(dot.getLhs()), rhs(dot.getRhs());
    bool inRegisters = takesRegisters(dot), flipsLeft = lhs.transposed && !inRegisters;
    Value left = inRegisters ? dot.getLhs() : stageMatrix(lhs, n), right = stageMatrix(rhs, m);
    if (!fitsWgmma(dot))
      return sm::MmaOp::create(b, dot.getType(), left, right, dot.getAcc(), flipsLeft,
                               rhs.transposed, wholeRows);
    Value started =
        sm::WgmmaOp::create(b, dot.getType(), left, right, dot.getAcc(), flipsLeft, rhs.transposed);
    return sm::WaitOp::create(b, started, 0);
  }

  Value buildFma(ImplicitLocOpBuilder &b, tile::DotOp dot) {
    auto stagePlain = [&](Value operand) {
      ArrayRef<int64_t> shape = tile::shapeOf(operand.getType());
      return stage(operand, sm::BufferType::plain(shape, getElementTypeOrSelf(operand)), shape);
    };
    Value lhs = stagePlain(dot.getLhs()), rhs = stagePlain(dot.getRhs());
    return sm::FmaProductOp::create(b, dot.getType(), lhs, rhs, dot.getAcc());
  }

  /// A buffer that holds `value`, filled where `value` is made. A window is widened to `wanted`.
  Value stage(Value value, sm::BufferType type, ArrayRef<int64_t> wanted) {
    ImplicitLocOpBuilder b(value.getLoc(), value.getContext());
    Value &buffer = buffers[{value, type, b.getDenseI64ArrayAttr(wanted)}];
    if (buffer)
      return buffer;
    tile::LoadOp load = windowLoadOf(value);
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
