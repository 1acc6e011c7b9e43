//===- Rounds.cpp - Interprets a `parallel` loop --------------------------===//
//
// Shapes differ between rounds, so each op becomes a step only when its turn has come.
//
//===----------------------------------------------------------------------===//
#include "interpreter/Rounds.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilec::interpreter {
namespace {

void runRound(Machine &outer, tile::ParallelOp loop, Rounds &rounds) {
  Machine machine(outer.arguments, outer.printer, outer.launcher);
  machine.outer = &outer;
  machine.rounds = &rounds;
  machine.cells(loop.getBody()->getArgument(0))[0] = rounds.current;
  DenseMap<int64_t, int64_t> lengths;
  SmallVector<std::pair<Value, Type>> ragged;
  llvm::scope_exit restore([&] {
    for (auto [value, type] : ragged)
      value.setType(type);
  });
  for (Operation &op : *loop.getBody()) {
    stopIfInterrupted();
    if (auto length = dyn_cast<tile::RaggedOp>(op)) {
      lengths[int64_t(length.getExtent())] = machine.cells(length.getLength())[0];
      continue;
    }
    for (Value result : op.getResults()) {
      auto shape = llvm::map_to_vector(tile::shapeOf(result.getType()), [&](int64_t extent) {
        return tile::isNamed(extent) ? lengths.at(extent) : extent;
      });
      ragged.emplace_back(result, result.getType());
      result.setType(tile::typeOf(shape, getElementTypeOrSelf(result)));
    }
    machine.compile (&op)();
  }
}

} // namespace

Rounds::Rounds(Machine &machine, tile::ParallelOp loop) {
  for (Operation &op : *loop.getBody()) {
    if (!isa<tile::StoreOp, tile::AtomicOp>(op))
      continue;
    auto view = op.getOperand(1).getDefiningOp<tile::ViewOp>();
    const Argument &tensor =
        machine.arguments[cast<BlockArgument>(view.getPointer()).getArgNumber()];
    auto &[first, last] = spans.emplace_back(static_cast<const std::byte *>(tensor.data),
                                             static_cast<const std::byte *>(tensor.data));
    for (auto [extent, stride] : llvm::zip_equal(view.getExtents(), tensor.strides))
      (stride < 0 ? first : last) += std::max<Cell>(machine.cells(extent)[0] - 1, 0) * stride *
                                     (Format(op.getOperand(0).getType()).bits / 8);
  }
}

void Rounds::touch(Operation *op, const std::byte *address, Use use) {
  if (llvm::none_of(spans, [&](auto span) {
        return std::less_equal()(span.first, address) && std::less_equal()(address, span.second);
      }))
    return;
  std::array<int64_t, 3> &firsts = touched[address];
  for (Use other : {Use::Read, Use::Write, Use::Atomic}) {
    int64_t round = firsts[int(other)] - 1;
    if (round < 0 || round == current || (other == use && use != Use::Write))
      continue;
    auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
    throw Error{ErrorCode::Program,
                llvm::formatv("{0}:{1}:{2}: error: race: round {3} of a `parallel` loop {4} an "
                              "element that round {5} {6}",
                              place ? place.getFilename().getValue() : "",
                              place ? place.getLine() : 0, place ? place.getColumn() : 0, current,
                              use == Use::Read ? "reads" : "writes", round,
                              other == Use::Read ? "reads" : "writes")};
  }
  if (!firsts[int(use)])
    firsts[int(use)] = current + 1;
}

Step compileParallel(Machine &machine, Operation *op) {
  auto loop = dyn_cast<tile::ParallelOp>(op);
  if (!loop)
    return {};
  return [&machine, loop]() mutable {
    for (Rounds rounds(machine, loop); rounds.current < int64_t(loop.getRounds()); ++rounds.current)
      runRound(machine, loop, rounds);
  };
}

} // namespace tilec::interpreter
