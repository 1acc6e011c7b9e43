//===- StageOperands.cpp - Map products and their operands to hardware ----===//
//
// A product that tensor cores take becomes `sm.wgmma` or else `sm.mma`, and any other
// `sm.fma_product`. Operands go to shared memory: what is only loaded, straight from
// its tensor (Transfer.h); a conversion of that, from buffer to buffer (Conversion.h);
// anything else from registers. Tensor cores transpose 16-bit buffers for free, and
// take a computed left operand from registers as it is. A window of other elements
// that lies across the contracted axis goes on from its buffer to registers.
//
//   dot(T(p), permute(load k[window]))  =>  copy k into %b; wgmma T(p), %b transposed
//
// A staged load's other users read it back from the buffer. So does a product that takes
// only the first columns of it, as latent attention's values are of its keys.
//
//===----------------------------------------------------------------------===//
#include "dialects/sm/Fragments.h"
#include "dialects/sm/WgmmaPlan.h"
#include "passes/Passes.h"
#include "passes/analysis/Access.h"
#include "passes/analysis/AffineMasks.h"
#include "passes/analysis/Conversion.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/ProductOperand.h"
#include "passes/analysis/Scalars.h"
#include "passes/analysis/Shapes.h"
#include "passes/analysis/TensorCores.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_STAGEOPERANDS
#include "passes/Passes.h.inc"

namespace {

Cause whyNoTensorCores(Type element) {
  if (element.isF32())
    return {"its operands are `f32`",
            R"(cast them to `bf16` or `f16`, or write `dot(a, b, precision="tf32")`)"};
  if (element.isF64())
    return {"its operands are `f64`"};
  return {"its operands are integers other than `i8`"};
}

Cause whyNoWgmma(tile::DotOp dot) {
  if (dot.getType().getRank() > 2)
    return {"it has batch axes", "put them on the grid, or loop over them", true};
  return {"its operands do not fit in shared memory when padded to 64 rows",
          "sum over a loop of shorter products", true};
}

/// A computed operand that is transposed would go through shared memory anyway. One that is made
/// before a loop of `wgmma` waits there too, and so holds no registers through the loop.
bool takesRegisters(tile::DotOp dot) {
  constexpr int64_t mostBytesEach = 512;
  ProductOperand lhs(dot, ProductOperand::Left);
  // At a pinch, whatever the registers can hold stays there.
  bool saves = isFrugal(dot) && dot.getLhs().getType().getNumElements() * operandBytesOf(dot) <=
                                    mostBytesEach * sm::numWarpsOf(dot) * sm::warpSize;
  if (lhs.transfer && !saves)
    return !canTurnOperands(dot) && lhs.liesAcross();
  auto loop = dot->getParentOfType<scf::ForOp>();
  if (!saves && loop && !loop->hasAttr(programLoopName) && fitsWgmma(dot) &&
      loop.isDefinedOutsideOfLoop(lhs.source))
    return false;
  return !canTurnOperands(dot) || !lhs.transposed;
}

/// An unaligned gather takes a register for each element, so a large one is copied in a loop.
std::optional<Transfer> unalignedTransferOf(Value tile, sm::BufferType type) {
  constexpr int64_t mostEach = 64;
  std::optional<Transfer> transfer = Transfer::of(tile, /*mayBeUnaligned=*/true);
  if (!transfer || !transfer->isMapped() || transfer->contiguous != type.getInner() ||
      type.getTile().getNumElements() <= mostEach * sm::numWarpsOf(transfer->load) * sm::warpSize)
    return std::nullopt;
  return transfer;
}

/// Whether a loop carries `tile`, and loads it for the next iteration.
bool isLoadedEarly(Value tile) {
  auto carried = dyn_cast<BlockArgument>(tile);
  auto loop = dyn_cast<scf::ForOp>(tile.getParentBlock()->getParentOp());
  return carried && loop &&
         loop.getTiedLoopYieldedValue(carried)->get().getDefiningOp<tile::LoadOp>();
}

class Stager {
public:
  explicit Stager(func::FuncOp kernel)
      : wholeRows(llvm::any_of(tensorCoreProductsOf(kernel), takesRegisters)) {}

  void lower(tile::DotOp dot) {
    ImplicitLocOpBuilder b(dot.getLoc(), dot);
    if (!fitsTensorCores(dot))
      remark(dot, "this product does not use tensor cores",
             whyNoTensorCores(dot.getLhs().getType().getElementType()));
    else if (sm::targetOf(dot).code.hasWgmma && !fitsWgmma(dot))
      remark(dot, "this product takes `mma.sync`, not the faster `wgmma`", whyNoWgmma(dot));
    dot.replaceAllUsesWith(fitsTensorCores(dot) ? buildTensorCore(b, dot) : buildFma(b, dot));
    dot.erase();
  }

  /// Lets whatever still uses a staged load read its buffer.
  void rereadLoads() {
    for (auto [load, copy] : firstCopies) {
      ImplicitLocOpBuilder b(load->getLoc(), load);
      load->replaceAllUsesWith(sm::ReadOp::create(b, load->getResultTypes()[0], copy.getTarget()));
      load->erase();
    }
  }

private:
  /// A buffer, and whether its last two axes are swapped.
  using Staged = std::pair<Value, bool>;

  /// `contracted` is an axis of the operand as the product takes it.
  Staged stageMatrix(tile::DotOp dot, const ProductOperand &operand, int contracted,
                     const sm::Layout &acc) {
    int n = dot.getType().getRank() - 1, m = n - 1;
    int64_t depth = dot.getLhs().getType().getDimSize(n);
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
    if (canTurnOperands(dot) && ArrayRef(padded) == tile::shapeOf(operand.source.getType()))
      if (std::optional<Staged> converted = stageConverted(operand.source))
        return {converted->first, converted->second != operand.transposed};
    if (!operand.transfer && operand.source.getDefiningOp() &&
        loopAround(operand.source.getDefiningOp()) &&
        llvm::none_of(sourcesOf(operand.source), llvm::IsaPred<sm::WgmmaOp, sm::MmaOp>))
      remark(dot, "an operand of this product is written to shared memory on each iteration",
             {"it is computed, and tensor cores take only a left operand from registers",
              "make it the left one, as in `(b.T @ a.T).T`, or apply a scale to the result"});
    if (isLoadedEarly(operand.source))
      remark(dot, "an operand of this product passes through registers on each iteration",
             {"the iteration before it loads it",
              "load it where it is used, which is fetched ahead anyway"});
    int inner = canTurnOperands(dot) ? operand.contiguous : operand.contracted;
    auto type = sm::BufferType::swizzled(padded, getElementTypeOrSelf(operand.source), inner);
    return {stage(operand.source, inner == operand.contiguous ? operand.transfer : std::nullopt,
                  type, wanted),
            operand.transposed};
  }

  /// In a loop, the raw tile can then be fetched ahead, and converted by other warps.
  std::optional<Staged> stageConverted(Value value) {
    if (auto known = conversions.find(value); known != conversions.end())
      return known->second;
    std::optional<Conversion> conversion = Conversion::of(value);
    if (!conversion || isFrugal(conversion->raw.load) || !loopAround(conversion->raw.load) ||
        conversion->raw.load->getBlock() != value.getParentBlock())
      return std::nullopt;
    const Transfer &raw = conversion->raw;
    ArrayRef<int64_t> shape = tile::shapeOf(raw.tile.getType());
    int inner = contiguousAxisOf(raw.tile);
    auto from = sm::BufferType::swizzled(shape, getElementTypeOrSelf(raw.tile), inner);
    if (!from.getSwizzle() || from.elementBytes() > 2 ||
        !(raw.isMapped() || Access(raw.load).movesInVectors(inner)))
      return std::nullopt;
    Value source = stage(raw.tile, raw, from, shape);
    ImplicitLocOpBuilder b(value.getLoc(), value.getDefiningOp());
    Value target = sm::AllocOp::create(
        b, sm::BufferType::swizzled(shape, getElementTypeOrSelf(value), inner), IntegerAttr());
    conversion->buildFunction(sm::TransformOp::create(b, source, target).getFunction());
    remark(raw.load, nameOf(raw.load.getView()) + " takes a second pass through shared memory",
           {"it is converted, and tensor cores take only a left operand from registers",
            "store it as the product takes it"});
    return conversions[value] = {target, conversion->transposed};
  }

  Value buildTensorCore(ImplicitLocOpBuilder &b, tile::DotOp dot) {
    ArrayRef<int64_t> shape = dot.getType().getShape();
    int m = shape.size() - 2, n = m + 1, numWarps = sm::numWarpsOf(dot);
    sm::Layout acc = fitsWgmma(dot) ? sm::WgmmaPlan(shape[m], shape[n], numWarps).accumulator()
                                    : sm::mmaAccumulator(shape, numWarps, wholeRows);
    int64_t depth = dot.getLhs().getType().getDimSize(n);
    ProductOperand lhs(dot, ProductOperand::Left), rhs(dot, ProductOperand::Right);
    for (const ProductOperand &operand : {lhs, rhs})
      if (!canTurnOperands(dot) && operand.liesAcross()) {
        stageAsItLies(operand.source);
        tile::LoadOp load = operand.transfer->load;
        remark(load, nameOf(load.getView()) + " is transposed through registers",
               {"tensor cores read all but 16-bit elements only along the axis that is summed over",
                "store it with that axis last, as in `a @ b.T`"});
      }
    auto [left, flipsLeft] =
        takesRegisters(dot) ? Staged(dot.getLhs(), false) : stageMatrix(dot, lhs, n, acc);
    auto [right, flipsRight] = stageMatrix(dot, rhs, m, acc);
    if (!fitsWgmma(dot))
      return sm::MmaOp::create(b, dot.getType(), left, right, dot.getAcc(), flipsLeft, flipsRight,
                               dot.getFormatAttr(), wholeRows);
    bool promotes = dot.getPromotes() && (depth > tile::promotionInterval || !isZero(dot.getAcc()));
    Value started = sm::WgmmaOp::create(b, dot.getType(), left, right, dot.getAcc(), flipsLeft,
                                        flipsRight, dot.getFormatAttr(), promotes);
    return sm::WaitOp::create(b, started, 0);
  }

  Value buildFma(ImplicitLocOpBuilder &b, tile::DotOp dot) {
    Value lhs = stageAsItLies(dot.getLhs());
    Value rhs = stageAsItLies(dot.getRhs());
    return sm::FmaProductOp::create(b, dot.getType(), lhs, rhs, dot.getAcc());
  }

  Value stageAsItLies(Value value) {
    ArrayRef<int64_t> shape = tile::shapeOf(value.getType());
    auto type =
        sm::BufferType::swizzled(shape, getElementTypeOrSelf(value), contiguousAxisOf(value));
    return stage(value, Transfer::of(value), type, shape);
  }

  /// A buffer that holds `value`, filled where `value` is made: from registers, or else by
  /// `transfer`, which may be widened to `wanted`.
  Value stage(Value value, std::optional<Transfer> transfer, sm::BufferType type,
              ArrayRef<int64_t> wanted) {
    ImplicitLocOpBuilder b(value.getLoc(), value.getContext());
    Value &buffer = buffers[{value, type, b.getDenseI64ArrayAttr(wanted)}];
    if (buffer)
      return buffer;
    if (!transfer)
      transfer = unalignedTransferOf(value, type);
    if (!transfer) {
      b.setInsertionPointAfterValue(value);
      buffer = sm::AllocOp::create(b, type, IntegerAttr());
      sm::WriteOp::create(b, value, buffer, nullptr);
      return buffer;
    }
    b.setInsertionPoint(transfer->load);
    buffer = sm::AllocOp::create(b, type, IntegerAttr());
    firstCopies.insert({value.getDefiningOp(), transfer->copyTo(buffer, wanted)});
    return buffer;
  }

  bool wholeRows;
  DenseMap<Value, Staged> conversions;
  DenseMap<std::tuple<Value, Type, Attribute>, Value> buffers;
  llvm::MapVector<Operation *, sm::CopyOp> firstCopies;
};

/// Whether `copy` fills just the first panels that `wider` does, from the same places.
bool isStartOf(sm::CopyOp copy, sm::CopyOp wider) {
  sm::BufferType own = copy.getBufferType(), other = wider.getBufferType();
  int inner = own.getInner();
  auto isSame = [&](ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
    return a.size() == 2 && b.size() == 2 && a[1 - inner] == b[1 - inner] && a[inner] < b[inner];
  };
  auto isEqual = [](Value a, Value b) { return isEqualConstantIntOrValue(a, b); };
  return own.getSwizzle() && own.getSwizzle() == other.getSwizzle() && inner == other.getInner() &&
         isSame(own.getShape(), other.getShape()) && isSame(copy.getShape(), wider.getShape()) &&
         isSame(copy.getBoxShape(), wider.getBoxShape()) && copy.getView() == wider.getView() &&
         isConstant(copy.getView()) && copy.getWindow() == wider.getWindow() &&
         copy.getGatheredAxes() == wider.getGatheredAxes() &&
         llvm::equal(copy.getIndices(), wider.getIndices(), isEqual) &&
         OperationEquivalence::isRegionEquivalentTo(&copy.getMap(), &wider.getMap(),
                                                    OperationEquivalence::IgnoreLocations);
}

/// A right operand whose columns start the rows of an earlier buffer is read from that one.
void shareBuffers(sm::WgmmaOp product) {
  Value buffer = product.getRhs();
  if (product.getRhsTransposed() || product.getRhs().getType().getInner() != 1 ||
      !buffer.hasNUses(2))
    return;
  auto copies = llvm::to_vector(product->getBlock()->getOps<sm::CopyOp>());
  auto *own = llvm::find_if(copies, [&](sm::CopyOp each) { return each.getTarget() == buffer; });
  for (sm::CopyOp wider : ArrayRef(copies.begin(), own))
    if (own != copies.end() && isStartOf(*own, wider)) {
      own->erase();
      buffer.replaceAllUsesWith(wider.getTarget());
      return buffer.getDefiningOp()->erase();
    }
}

/// CSE has had a guarded select take a load's mask, which is made on every iteration. A copy needs
/// none, so the select makes its own again.
void remakeMask(arith::SelectOp select) {
  if (!isa<scf::IfOp>(select->getParentOp()))
    return;
  OpBuilder b(select);
  IRMapping copies;
  for (Operation *op : affinePartsOf(select.getCondition()))
    b.clone(*op, copies);
  select.getConditionMutable().assign(copies.lookupOrDefault(select.getCondition()));
}

struct StageOperands : impl::StageOperandsBase<StageOperands> {
  void runOnOperation() override {
    Stager stager(getOperation());
    getOperation().walk([&](tile::DotOp dot) { stager.lower(dot); });
    stager.rereadLoads();
    getOperation().walk(remakeMask);
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
    getOperation().walk(shareBuffers);
  }
};

} // namespace
} // namespace tilec
