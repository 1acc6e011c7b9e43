//===- IndexChecks.cpp - Asserts that indices are inside their axes -------===//
//
// An element that was read at a bad index does no harm until it is used. So a flag
// for each element follows it through elementwise ops, and `where` clears it in the
// arm that is not chosen:
//
//   z[:] = where(y >= 0, x[y], 0)   asserts   where(y >= 0, 0 <= y < N, true)
//
// The flag is asserted at the first value whose elements are all used for certain.
//
//===----------------------------------------------------------------------===//
#include "frontend/check/Bounds.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tilec::frontend {
namespace {

using Ir = mlir::Value;
using mlir::Operation;

bool isShapeOp(Operation *op) {
  return mlir::isa<tile::SplatOp, tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp>(op);
}

/// Whether the operand is cut to a ragged length, past which nothing is used.
bool isCut(mlir::OpOperand &use) {
  auto gather = mlir::dyn_cast<tile::GatherOp>(use.getOwner());
  return gather && use.getOperandNumber() == 0 && gather->hasAttr(clampedName);
}

/// Whether each element of the operand reaches only the same elements of the result.
bool passesOn(mlir::OpOperand &use) {
  Operation *op = use.getOwner();
  return op->hasTrait<mlir::OpTrait::Elementwise>() || isShapeOp(op) || isCut(use) ||
         mlir::isa<tile::RedirectOp>(op) ||
         (mlir::isa<tile::LoadOp, tile::GatherOp>(op) && use.getOperandNumber() > 0);
}

/// The result that an operand is passed on to.
mlir::OpResult resultOf(mlir::OpOperand &use) {
  Operation *op = use.getOwner();
  return op->getResult(mlir::isa<tile::RedirectOp>(op) ? use.getOperandNumber() : 0);
}

/// Whether the operand only says where a gradient goes.
bool onlyNames(mlir::OpOperand &use) {
  auto grad = mlir::dyn_cast<tile::GradOp>(use.getOwner());
  auto redirect = mlir::dyn_cast<tile::RedirectOp>(use.getOwner());
  return (grad && use.getOperandNumber() >= 2 * grad.getOutputs().size()) ||
         (redirect && use.getOperandNumber() >= redirect.getValues().size());
}

/// What decides whether an element of the operand is used at all, or null.
Ir guardOf(mlir::OpOperand &use) {
  Ir guard =
      llvm::TypeSwitch<Operation *, Ir>(use.getOwner())
          .Case([](arith::SelectOp op) { return op.getCondition(); })
          .Case<tile::LoadOp, tile::StoreOp, tile::AtomicOp>([](auto op) { return op.getMask(); })
          .Default(Ir());
  auto load = mlir::dyn_cast<tile::LoadOp>(use.getOwner());
  return guard == use.get() || (load && load.getOther() == use.get()) ? Ir() : guard;
}

class Flags {
public:
  explicit Flags(Emitter &emitter) : emitter(emitter) {
    std::vector<Operation *> ops;
    for (Operation &op : *emitter.entry)
      if (auto loop = mlir::dyn_cast<tile::ParallelOp>(op))
        llvm::append_range(ops, llvm::make_pointer_range(*loop.getBody()));
      else
        ops.push_back(&op);
    for (Operation &op : llvm::make_pointee_range(ops)) {
      positions[&op] = positions.size();
      if (mlir::isa<tile::LoadOp, tile::AtomicOp>(op) ||
          llvm::any_of(op.getOperands(), [&](Ir each) { return fromMemory.contains(each); }))
        fromMemory.insert_range(op.getResults());
    }
    for (Operation &op : llvm::make_pointee_range(llvm::reverse(ops)))
      if (isLive(&op))
        for (mlir::OpOperand &use : op.getOpOperands()) {
          if (onlyNames(use))
            continue;
          live.insert(use.get());
          if (!guardOf(use) && !isCut(use) &&
              (!passesOn(use) || surelyUsed.contains(resultOf(use))))
            surelyUsed.insert(use.get());
        }
  }

  void emit(Operation *access, const IndexCheck &check) {
    mlir::OpOperand &index = *std::next(
        access->getOpOperands().begin(),
        std::ptrdiff_t(check.axis) + (mlir::isa<tile::LoadOp, tile::GatherOp>(access) ? 1 : 2));
    if (!isLive(access) || (check.mayPad && !fromMemory.contains(index.get())))
      return;
    current = &check;
    flags.clear();
    emitter.builder.setInsertionPoint(access);
    follow(index, emitter.compare(arith::CmpIPredicate::ult, index.get(), check.size));
    while (!pending.empty()) {
      Ir value = pending.extract(pending.begin()).mapped(), flag = flags.lookup(value);
      if (surelyUsed.contains(value)) {
        emitter.builder.setInsertionPoint(value.getDefiningOp());
        require(flag);
        continue;
      }
      for (mlir::OpOperand *use : llvm::to_vector(llvm::make_pointer_range(value.getUses())))
        if (isLive(use->getOwner()) && positions.contains(use->getOwner()) && !onlyNames(*use))
          follow(*use, flag);
    }
  }

private:
  bool isLive(Operation *op) const {
    return !mlir::wouldOpBeTriviallyDead(op) ||
           llvm::any_of(op->getResults(), [&](Ir each) { return live.contains(each); });
  }

  void require(Ir flag) { emitter.create<tile::AssertOp>(flag, current->message); }

  /// Takes the `flag` of an operand on to the result, or asserts it if it can go no further.
  void follow(mlir::OpOperand &use, Ir flag) {
    Operation *op = use.getOwner();
    emitter.builder.setInsertionPoint(op);
    if (Ir guard = guardOf(use)) {
      Ir unused = emitter.constant(DType::Bool, 1);
      bool isElse = mlir::isa<arith::SelectOp>(op) && use.getOperandNumber() == 2;
      flag = isElse ? emitter.select(guard, unused, flag) : emitter.select(guard, flag, unused);
    }
    if (!passesOn(use))
      return require(flag);
    mlir::OpResult result = resultOf(use);
    llvm::ArrayRef<int64_t> shape = tile::shapeOf(result.getType());
    if (isShapeOp(op) || isCut(use)) {
      Operation *copy = emitter.builder.clone(*op);
      copy->setOperand(0, flag);
      flag = copy->getResult(0);
      flag.setType(tile::typeOf(shape, emitter.irType(DType::Bool)));
    }
    flag = emitter.broadcast(flag, shape);
    Ir other = flags.lookup(result);
    flags[result] = other ? emitter.map<arith::AndIOp>(other, flag) : flag;
    pending[{positions.at(op), result.getResultNumber()}] = result;
  }

  Emitter &emitter;
  llvm::DenseMap<Operation *, size_t> positions; ///< Of the func's own ops.
  llvm::DenseSet<Ir> fromMemory, live, surelyUsed;

  const IndexCheck *current = nullptr;
  llvm::DenseMap<Ir, Ir> flags; ///< True where an element owes nothing to a bad index.
  std::map<std::pair<size_t, unsigned>, Ir> pending;
};

} // namespace

void emitIndexChecks(Emitter &emitter) {
  if (emitter.unchecked.empty())
    return;
  mlir::OpBuilder::InsertionGuard guard(emitter.builder);
  Flags flags(emitter);
  for (const auto &[access, checks] : emitter.unchecked)
    for (const IndexCheck &check : checks) {
      llvm::SaveAndRestore here(emitter.place, check.place);
      llvm::SaveAndRestore inCall(emitter.caller, check.caller);
      flags.emit(access, check);
    }
  emitter.unchecked.clear();
}

} // namespace tilec::frontend
