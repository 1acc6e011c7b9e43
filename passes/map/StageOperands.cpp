//===- StageOperands.cpp - Map products and their operands to hardware ----===//
//
// A 16-bit product becomes `sm.wgmma`, and any other `sm.fma_product`. Operands
// go to shared memory: a window straight from its tensor, anything else from
// registers. `wgmma` transposes buffers for free, and takes a computed left
// operand from registers as it is.
//
//   dot(T(p), permute(load k[window]))  =>  copy k into %b; wgmma T(p), %b transposed
//
// A staged load's other users read it back from the buffer.
//
//===----------------------------------------------------------------------===//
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

/// An operand of two axes, with its transpositions taken off.
struct Operand {
  explicit Operand(Value value) : source(value) {
    while (auto permute = source.getDefiningOp<tile::PermuteOp>()) {
      transposed ^= permute.getOrder()[0] == 1;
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

class Stager {
public:
  void lower(tile::DotOp dot) {
    ImplicitLocOpBuilder b(dot.getLoc(), dot);
    dot.replaceAllUsesWith(fitsTensorCores(dot) ? buildWgmma(b, dot) : buildFma(b, dot));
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
  Value buildWgmma(ImplicitLocOpBuilder &b, tile::DotOp dot) {
    ArrayRef<int64_t> shape = dot.getType().getShape();
    sm::WgmmaPlan plan(shape[0], shape[1], sm::numWarpsOf(dot));
    int64_t depth = dot.getLhs().getType().getDimSize(1);
    auto stageMatrix = [&](const Operand &operand, int contracted, int64_t extent) {
      // Only along the contracted axis must the padding be zero, so the other may be read whole.
      SmallVector<int64_t> wanted(2, extent), padded(2, extent);
      wanted[contracted ^ operand.transposed] = depth;
      padded[contracted ^ operand.transposed] = llvm::alignTo(depth, sm::wgmmaDepth);
      tile::LoadOp load = windowLoadOf(operand.source);
      int inner = load ? Access(load).likelyContiguousAxis() : 1;
      Type element = getElementTypeOrSelf(operand.source);
      return stage(operand.source, sm::BufferType::swizzled(padded, element, inner), wanted);
    };
    Operand lhs(dot.getLhs()), rhs(dot.getRhs());
    bool inRegisters = !windowLoadOf(lhs.source);
    Value left = inRegisters ? dot.getLhs() : stageMatrix(lhs, 1, plan.paddedRows());
    Value right = stageMatrix(rhs, 0, plan.paddedColumns());
    Value started = sm::WgmmaOp::create(b, dot.getType(), left, right, dot.getAcc(),
                                        lhs.transposed && !inRegisters, rhs.transposed);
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
      sm::WriteOp::create(b, value, buffer);
      return buffer;
    }
    b.setInsertionPoint(load);
    buffer = sm::AllocOp::create(b, type, IntegerAttr());
    firstCopies.insert({load, sm::CopyOp::create(b, load.getView(), load.getIndices(), buffer,
                                                 Access(load).window, wanted)});
    return buffer;
  }

  DenseMap<std::tuple<Value, Type, Attribute>, Value> buffers;
  llvm::MapVector<Operation *, sm::CopyOp> firstCopies;
};

struct StageOperands : impl::StageOperandsBase<StageOperands> {
  void runOnOperation() override {
    Stager stager;
    getOperation().walk([&](tile::DotOp dot) { stager.lower(dot); });
    stager.rereadLoads();
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};

} // namespace
} // namespace tilec
