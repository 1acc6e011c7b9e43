//===- Products.cpp - Slow products, and operands that come late ----------===//
#include "explain/SlowPaths.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Prefetch.h"
#include "passes/analysis/Shapes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec::explain {
namespace {

constexpr const char *comesLate = " is not fetched ahead of the product that waits for it";

template <typename Op>
Op userOf(Value value) {
  auto found = llvm::find_if(value.getUsers(), llvm::IsaPred<Op>);
  return found == value.user_end() ? Op() : cast<Op>(*found);
}

/// The tensor whose window is copied straight into `buffer`, or null.
Value tensorIn(Value buffer) {
  if (auto receive = buffer.getDefiningOp<sm::ReceiveOp>())
    return userOf<sm::FillOp>(receive.getChannel()).getView();
  auto copy = userOf<sm::CopyOp>(buffer);
  return copy ? copy.getView() : Value();
}

/// What an operand is made from, element for element.
struct Ingredients {
  explicit Ingredients(Value operand) {
    SetVector<Value> work;
    work.insert(operand);
    for (size_t next = 0; next < work.size(); ++next) {
      Value value = work[next];
      Operation *op = value.getDefiningOp();
      if (isa<sm::BufferType>(value.getType())) {
        if (auto write = userOf<sm::WriteOp>(value))
          work.insert(write.getSource());
        else if (value != operand && tensorIn(value))
          windows.push_back(value);
      } else if (!isa<TensorType>(value.getType()) || isa_and_nonnull<tile::BroadcastOp>(op)) {
        continue;
      } else if (auto load = dyn_cast_or_null<tile::LoadOp>(op)) {
        loads.push_back(load);
      } else if (op && (sourceAxesOf(op) || isa<sm::ConvertOp, sm::ReadOp, tile::ReshapeOp>(op))) {
        work.insert(op->getOperand(0));
      } else if (op && op->hasTrait<OpTrait::Elementwise>()) {
        computes = true;
        work.insert_range(op->getOperands());
      } else {
        hasOthers |=
            !isa_and_nonnull<tile::IotaOp, tile::SplatOp, tile::BelowOp, arith::ConstantOp>(op);
      }
    }
  }

  SmallVector<tile::LoadOp> loads;
  SmallVector<Value> windows; ///< Buffers that are read back into registers.
  bool computes = false;
  bool hasOthers = false; ///< Such as another product's result, which is in registers anyway.
};

Cause whyNoTensorCores(Type element) {
  if (element.isF32())
    return {"its operands are `f32`",
            R"(cast them to `bf16` or `f16`, or write `dot(a, b, precision="tf32")`)"};
  if (element.isF64())
    return {"its operands are `f64`"};
  return {"its operands are integers other than `i8`"};
}

Cause whyUnforeseen(sm::CopyOp copy) {
  if (copy->getParentOfType<scf::WhileOp>())
    return {"its loop is a `while`, or may end early",
            "use a `for` with a computed bound, and no `break` or `return`"};
  if (!sm::targetOf(copy).code.hasTma)
    return {"it is read under a condition", "read it on every iteration of the loop"};
  return {"whether it is read depends on a tile, or on a tensor that the kernel writes"};
}

} // namespace

void SlowPaths::checkProduct(Operation *product) const {
  Type element = cast<sm::BufferType>(product->getOperand(1).getType()).getTile().getElementType();
  bool takesTensorCores = !isa<sm::FmaProductOp>(product);
  if (!takesTensorCores)
    report(product->getLoc(), "this product does not use tensor cores", whyNoTensorCores(element));
  if (isa<sm::MmaOp>(product) && sm::targetOf(product).code.hasWgmma)
    report(product->getLoc(), "this product takes `mma.sync`, not the faster `wgmma`",
           tile::shapeOf(product->getResultTypes()[0]).size() > 2
               ? Cause{"it has batch axes", "put them on the grid, or loop over them", true}
               : Cause{"its operands do not fit in shared memory when padded to 64 rows",
                       "sum over a loop of shorter products", true});
  for (Value operand : product->getOperands().take_front(2))
    checkOperand(operand, takesTensorCores);
}

void SlowPaths::checkDriverCall(Operation *op) const {
  if (kernelOf(op).walk([](sm::WgmmaOp) { return WalkResult::interrupt(); }).wasInterrupted())
    report(op->getLoc(), "each `wgmma` of this kernel waits for the one before it",
           {"this line calls the driver", "move it to another kernel"});
}

void SlowPaths::checkOperand(Value operand, bool takesTensorCores) const {
  Ingredients made(operand);
  if (made.hasOthers)
    return;
  for (tile::LoadOp load : made.loads)
    if (isInLoop(load))
      report(load.getLoc(), nameOf(load.getView()) + comesLate,
             whyThroughRegisters(load, made.computes));
  for (Value buffer : made.windows)
    if (takesTensorCores && !made.computes &&
        cast<sm::BufferType>(buffer.getType()).elementBytes() != 2)
      report(buffer.getLoc(), nameOf(tensorIn(buffer)) + " is transposed through registers",
             {"tensor cores read all but 16-bit elements only along the axis that is summed over",
              "store it with that axis last, as in `a @ b.T`"});
}

Cause SlowPaths::whyThroughRegisters(tile::LoadOp load, bool computes) const {
  if (!Access(load).isWindow())
    return {"it is gathered: a subscript is a tile other than `start + arange(n)`"};
  if (!computes && (load.getMask() || load.getOther()))
    return {"it is read with `mask` or `other`", "a read outside a tensor gives 0 without them",
            true};
  if (!computes)
    return {"it is transposed or reshaped in registers first", "store it as the product takes it"};
  manifest::ElementType type = argumentBehind(load.getView()).type;
  if (type == manifest::ElementType::F8E4M3 || type == manifest::ElementType::F8E5M2)
    return {"it is widened in registers first",
            "only `wgmma` takes two operands of one `f8` type as they are, and not with --precise"};
  return {"it is cast or computed with in registers first",
          "store it as the product takes it, or apply a scale to the result"};
}

void SlowPaths::checkCopy(sm::CopyOp copy) const {
  if (!isInLoop(copy))
    return checkVectors(copy, {});
  auto why = [&]() -> Cause {
    std::optional<Obstacle> obstacle = obstacleToChannel(copy);
    if (!obstacle)
      return {"shared memory has no room", "use smaller tiles", true};
    switch (*obstacle) {
    case Obstacle::Written:
      return {"the kernel also writes it", "write to another argument"};
    case Obstacle::NoVectors:
      return whyNoVectors(Access(copy));
    case Obstacle::Shape:
      return {"its tile is not a multiple of 8 rows by 32 bytes, or is padded for tensor cores",
              "make the tile's extents multiples of 32", true};
    case Obstacle::NoBox:
      return {"TMA takes only a tile of two axes, from a tensor of at most five"};
    case Obstacle::Warps:
      return {"the kernel's warps number " + std::to_string(sm::numWarpsOf(copy)),
              "hint `warps` to 4, 8, 12 or 16"};
    case Obstacle::Control:
      return whyUnforeseen(copy);
    case Obstacle::Place:
      break;
    }
    return {"where it is read depends on a tile, on a variable that the loop changes, or on a "
            "tensor that the kernel writes",
            "compute the subscript from the loop's counter", true};
  };
  report(copy.getLoc(), nameOf(copy.getView()) + comesLate, why());
}

void SlowPaths::checkRing(sm::ReceiveOp receive) const {
  if (!isInLoop(receive) || receive.getChannel().getDefiningOp<sm::ChannelOp>().getStages() > 1)
    return;
  report(receive.getLoc(), nameOf(tensorIn(receive)) + comesLate,
         hintOf(kernelOf(receive), "stages", 1, INT_MAX) == 1
             ? Cause{"the hint `stages` is 1"}
             : Cause{"shared memory has no room for a second tile", "use smaller tiles", true});
}

} // namespace tilec::explain
