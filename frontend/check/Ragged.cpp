//===- Ragged.cpp - Extents that differ from round to round ---------------===//
#include "frontend/check/Ragged.h"

#include "frontend/check/Extents.h"
#include "frontend/check/Operators.h"

#include "mlir/IR/Matchers.h"

namespace tilec::frontend {
namespace {

using Formula = manifest::Expr;

bool isCount(const Formula &formula) { return formula.op == Op::Dimension && formula.index < 0; }

/// Whether it is integer arithmetic on counts and on what is known at launch.
bool isOfCounts(const Formula &formula) {
  using enum Op;
  return Symbol(formula).knownAtLaunch() || isCount(formula) ||
         (llvm::is_contained({Add, Subtract, Multiply, FloorDiv, CeilDiv, Modulo, Min, Max},
                             formula.op) &&
          llvm::all_of(formula.operands, isOfCounts));
}

Value valueIn(Emitter &emitter, const Formula &formula) {
  if (Symbol whole(formula); whole.knownAtLaunch())
    return valueOf(emitter, whole);
  if (isCount(formula))
    return Tile{DType::I64, emitter.func->counts[-1 - formula.index].ir};
  Value first = valueIn(emitter, formula.operands[0]);
  return binary(emitter, formula.op, first, valueIn(emitter, formula.operands[1]));
}

/// The most that `formula` can be, or the least; or no formula.
Symbol limitOf(const Emitter &emitter, const Formula &formula, bool most) {
  if (Symbol whole(formula); whole.knownAtLaunch())
    return whole;
  if (isCount(formula))
    return most ? emitter.func->counts[-1 - formula.index].bound : Symbol::of(0);
  auto limit = [&](int side, bool way) { return limitOf(emitter, formula.operands[side], way); };
  auto isNatural = [&](int side) {
    Symbol operand(formula.operands[side]);
    return operand.clamped().expr() == operand.expr();
  };
  auto both = [&](bool second) {
    return Symbol::apply(formula.op, DType::I64, {limit(0, most), limit(1, second)}).simplified();
  };
  switch (formula.op) {
  case Op::Add:
  case Op::Min:
  case Op::Max:
    return both(most);
  case Op::Subtract:
    return both(!most);
  case Op::Multiply:
    if (isNatural(0) && isNatural(1))
      return both(most);
    // A factor of unknown sign counts only where it has the sign that is asked about.
    for (int side : {0, 1})
      if (Symbol factor(formula.operands[1 - side]); isNatural(side) && factor.knownAtLaunch())
        return Symbol::apply(Op::Multiply, DType::I64,
                             {limit(side, true), Symbol::apply(most ? Op::Max : Op::Min, DType::I64,
                                                               {factor, Symbol::of(0)})})
            .simplified();
    return {};
  case Op::FloorDiv:
  case Op::CeilDiv:
    return isNatural(1) && Symbol(formula.operands[1]).knownAtLaunch() ? both(most) : Symbol();
  default:
    return {};
  }
}

/// Whether a tensor that `load` reads may be written after it, in the loop.
bool isOverwritten(const Emitter &emitter, tile::LoadOp load) {
  auto tensorOf = [&](mlir::Value view) {
    auto pointer = mlir::cast<mlir::BlockArgument>(view.getDefiningOp<tile::ViewOp>().getPointer());
    return std::get<manifest::View>(emitter.func->inputs[pointer.getArgNumber()]).tensor;
  };
  for (mlir::Operation *op = load; op; op = op->getNextNode())
    if (mlir::isa<tile::StoreOp, tile::AtomicOp>(op) &&
        tensorOf(op->getOperand(1)) == tensorOf(load.getView()))
      return true;
  return load->getParentOp() != emitter.func->loop;
}

/// Whether `later` is computed as `earlier` was, from the same elements.
bool repeats(const Emitter &emitter, mlir::Value earlier, mlir::Value later, int &fuel) {
  mlir::Operation *a = earlier.getDefiningOp(), *b = later.getDefiningOp();
  if (earlier == later || !a || !b || --fuel < 0)
    return earlier == later;
  auto load = mlir::dyn_cast<tile::LoadOp>(a);
  return (load ? !isOverwritten(emitter, load) : mlir::isMemoryEffectFree(a)) &&
         a->getNumResults() == 1 && a->getNumRegions() == 0 &&
         mlir::OperationEquivalence::isEquivalentTo(
             a, b,
             [&](mlir::Value x, mlir::Value y) {
               return mlir::success(repeats(emitter, x, y, fuel));
             },
             nullptr, mlir::OperationEquivalence::IgnoreLocations);
}

} // namespace

Tile addCount(Emitter &emitter, FuncDraft::Count count) {
  std::vector<FuncDraft::Count> &counts = emitter.func->counts;
  counts.push_back(std::move(count));
  return {DType::I64, counts.back().ir, Symbol(Formula::dimension(-int(counts.size())))};
}

bool isRagged(const Symbol &integer) {
  return integer && !integer.knownAtLaunch() && isOfCounts(integer.expr());
}

mlir::Value emitRagged(Emitter &emitter, const Symbol &integer) {
  return asTile(emitter, valueIn(emitter, integer.expr())).ir;
}

Symbol boundOf(const Emitter &emitter, const Symbol &integer) {
  return limitOf(emitter, integer.expr(), /*most=*/true);
}

std::pair<Tile, int64_t> clampSlice(Emitter &emitter, const Tile &low, const Tile &high,
                                    int64_t extent, const std::string &text) {
  Symbol size = sizeOf(emitter, extent);
  mlir::Value end = asTile(emitter, valueOf(emitter, size)).ir, first = low.ir;
  bool startsAtZero = mlir::matchPattern(first, mlir::m_Zero());
  if (!startsAtZero)
    first = emitter.map<arith::MinSIOp>(
        emitter.map<arith::MaxSIOp>(first, emitter.constant(DType::I64, 0)), end);
  for (FuncDraft::Count &known : emitter.func->counts)
    if (int fuel = 200; known.extent && known.ir.getParentBlock() == emitter.builder.getBlock() &&
                        repeats(emitter, known.low, low.ir, fuel) &&
                        repeats(emitter, known.high, high.ir, fuel) &&
                        areEqual(emitter, known.axis, extent))
      return {{DType::I64, first}, known.extent};
  mlir::Value last = emitter.map<arith::MaxSIOp>(emitter.map<arith::MinSIOp>(high.ir, end), first);
  Tile length = addCount(emitter, {emitter.map<arith::SubIOp>(last, first), boundOf(emitter, size),
                                   "len(" + text + ")", low.ir, high.ir, extent});
  int64_t made = extentOf(emitter, length.symbol);
  emitter.func->counts.back().extent = made;
  mlir::cast<tile::RaggedOp>(emitter.builder.getBlock()->back()).setShared(!startsAtZero);
  return {{DType::I64, first}, made};
}

} // namespace tilec::frontend
