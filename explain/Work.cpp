//===- Work.cpp - Counts a launch's arithmetic without doing it -----------===//
//
// Runs only the integer scalars that decide loops, branches and where windows
// start, in each program. A product then counts 2 M N K, and any other float
// arithmetic one for each element, less the rows and columns that lie outside
// the tensors that were read. So a block that a loop skips is not counted, nor
// is padding, but a masked element of a block that is computed is.
//
// Programs are taken in a scattered order. If a budget runs out, those so far
// stand for all.
//
//===----------------------------------------------------------------------===//
#include "explain/Work.h"

#include "dialects/tile/TileDialect.h"
#include "explain/Edges.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;

namespace tilec::explain {
namespace {

/// In ops that are run; about a second. One program may take several times this.
constexpr int64_t budget = 10'000'000, mostInAll = 5 * budget;

bool isFloatArithmetic(Operation *op) {
  return op->getNumResults() == 1 && getElementTypeOrSelf(op->getResult(0)).isFloat() &&
         (isa<math::MathDialect>(op->getDialect()) ||
          isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, arith::RemFOp,
              arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp,
              tile::ReduceOp, tile::ScaledExpOp, tile::RescaleOp>(op));
}

/// An op that counts: `each` operations at every point of its `axes`.
struct Tally {
  struct Axis {
    int64_t length;
    Edges edges;
  };
  SmallVector<Axis> axes;
  double each = 1;
  double *total = nullptr;
};

class Counter {
public:
  Counter(func::FuncOp kernel, std::span<const uint64_t> arguments, std::array<int64_t, 3> grid)
      : kernel(kernel), grid(grid) {
    for (auto [argument, bits] : llvm::zip(kernel.getArguments(), arguments))
      if (auto type = dyn_cast<IntegerType>(argument.getType()))
        values[argument] = APInt(64, bits).trunc(type.getWidth());
    kernel.walk([&](Operation *op) { addTally(op); });
    kernel.walk([&](Operation *op) {
      if (needed.contains(op))
        programs[op->getBlock()].push_back(op);
    });
  }

  void runProgram(int64_t number) {
    program = {number % grid[0], number / grid[0] % grid[1], number / grid[0] / grid[1]};
    ++steps;
    run(kernel.front());
  }

  report::Work work;
  int64_t steps = 0;

private:
  using Number = std::optional<APInt>;
  using Numbers = SmallVector<Number>;

  void addTally(Operation *op) {
    auto dot = dyn_cast<tile::DotOp>(op);
    if (!dot && !isFloatArithmetic(op))
      return;
    // A scan's `combine` stands for one step at each element.
    auto scan = op->getParentOfType<tile::ScanOp>();
    Operation *place = scan ? scan.getOperation() : op;
    Value tile = scan || isa<tile::ReduceOp>(op) ? place->getOperand(0) : op->getResult(0);
    Tally tally;
    for (auto [axis, length] : llvm::enumerate(tile::shapeOf(tile.getType())))
      tally.axes.push_back({length, edgesOf(tile, int(axis))});
    Type element = getElementTypeOrSelf(op->getOperand(0));
    if (dot) {
      int last = int(dot.getType().getRank()) - 1;
      Edges edges = edgesOf(dot.getRhs(), last - 1);
      tally.axes.push_back({dot.getLhs().getType().getShape().back(),
                            edges.empty() ? edgesOf(dot.getLhs(), last) : edges});
      tally.each = 2;
      tally.total = &work.products[dot.getFormat() ? dot.getFormat()->str()
                                                   : llvm::formatv("{0}", element).str()];
    } else {
      tally.each = isa<math::FmaOp>(op) ? 2 : isa<tile::ScaledExpOp>(op) ? 3 : 1;
      tally.total = &work.others[element.isF64() ? "f64" : "f32"];
    }
    for (const Tally::Axis &axis : tally.axes)
      for (auto [start, extent] : axis.edges) {
        need(start);
        need(extent);
      }
    tallies[place].push_back(std::move(tally));
    for (; place != kernel; place = place->getParentOp())
      counting.insert(place);
    need(scan ? scan.getOperation() : op, /*withOperands=*/false);
  }

  void need(Value value) {
    if (value.getType().isSignlessInteger())
      need(value.getDefiningOp() ? value.getDefiningOp() : value.getParentBlock()->getParentOp());
  }

  /// Marks `op` to be run, with the control flow around it and the integers that those take.
  void need(Operation *op, bool withOperands = true) {
    if (op == kernel || !needed.insert(op).second)
      return;
    need(op->getParentOp());
    if (!withOperands)
      return;
    for (Value operand : op->getOperands())
      need(operand);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (Value operand : block.getTerminator()->getOperands())
          need(operand);
  }

  Numbers get(ValueRange range) const {
    return llvm::map_to_vector(range, [&](Value value) { return values.lookup(value); });
  }
  void set(ValueRange range, ArrayRef<Number> numbers = {}) {
    for (auto [index, value] : llvm::enumerate(range))
      values[value] = numbers.empty() ? std::nullopt : numbers[index];
  }

  /// Gives the operands of the block's terminator.
  Numbers run(Block &block) {
    if (auto found = programs.find(&block); found != programs.end())
      for (Operation *op : found->second)
        run(op);
    return get(block.getTerminator()->getOperands());
  }

  void run(Operation *op) {
    ++steps;
    if (auto found = tallies.find(op); found != tallies.end())
      return count(found->second);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      return runLoop(loop);
    if (auto loop = dyn_cast<scf::WhileOp>(op))
      return runLoop(loop);
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return runBranch(branch);
    if (auto id = dyn_cast<tile::ProgramIdOp>(op))
      return set(op->getResults(), {APInt(64, program[id.getAxis()])});
    if (auto extent = dyn_cast<tile::NumProgramsOp>(op))
      return set(op->getResults(), {APInt(64, grid[extent.getAxis()])});
    runScalar(op);
  }

  /// An op's own rule for ranges does its arithmetic, on ranges of one number.
  void runScalar(Operation *op) {
    set(op->getResults());
    auto rule = dyn_cast<InferIntRangeInterface>(op);
    if (!rule || !isa<arith::ArithDialect>(op->getDialect()))
      return;
    SmallVector<IntegerValueRange, 3> operands;
    for (const Number &operand : get(op->getOperands())) {
      if (!operand)
        return;
      operands.emplace_back(ConstantIntRanges::constant(*operand));
    }
    rule.inferResultRangesFromOptional(operands, [&](Value result, const IntegerValueRange &range) {
      if (!range.isUninitialized())
        values[result] = range.getValue().getConstantValue();
    });
  }

  void count(ArrayRef<Tally> all) {
    for (const Tally &tally : all) {
      double operations = tally.each;
      for (const auto &[length, edges] : tally.axes) {
        int64_t inside = edges.empty() ? length : 0;
        for (const Edge &edge : edges)
          inside = std::max(inside, lengthInside(edge, length));
        operations *= double(inside);
      }
      *tally.total += operations;
    }
  }

  int64_t lengthInside(const Edge &edge, int64_t length) const {
    Number start = values.lookup(edge.start), extent = values.lookup(edge.extent);
    if (!start || !extent)
      return length;
    int64_t end = extent->getSExtValue(), first = std::clamp(start->getSExtValue(), -length, end);
    return std::min(first + length, end) - std::max<int64_t>(first, 0);
  }

  void runBranch(scf::IfOp branch) {
    Number condition = values.lookup(branch.getCondition());
    Numbers results;
    for (Region &side : branch->getRegions())
      if (!side.empty() && (!condition || condition->isZero() == (side.getRegionNumber() == 1)))
        results = run(side.front());
    work.guessesBranch |= !condition && counting.contains(branch);
    set(branch.getResults(), condition ? results : Numbers());
  }

  void runLoop(scf::ForOp loop) {
    Numbers range = get({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    if (llvm::is_contained(range, std::nullopt) || !range[2]->isStrictlyPositive())
      return giveUp(loop);
    Numbers carried = get(loop.getInitArgs());
    for (APInt at = *range[0]; at.slt(*range[1]) && mayGoOn(); at = at.sadd_sat(*range[2])) {
      values[loop.getInductionVar()] = at;
      set(loop.getRegionIterArgs(), carried);
      carried = run(*loop.getBody());
    }
    set(loop.getResults(), carried);
  }

  void runLoop(scf::WhileOp loop) {
    for (Numbers carried = get(loop.getInits()); mayGoOn(); carried = run(*loop.getAfterBody())) {
      set(loop.getBeforeArguments(), carried);
      Numbers passed = run(*loop.getBeforeBody());
      if (!passed[0])
        return giveUp(loop);
      if (passed[0]->isZero())
        return set(loop.getResults(), ArrayRef(passed).drop_front());
      set(loop.getAfterArguments(), ArrayRef(passed).drop_front());
    }
  }

  bool mayGoOn() {
    if (++steps > mostInAll && work.obstacle.empty())
      work.obstacle = "one program's loops are too long to follow";
    return work.obstacle.empty();
  }

  void giveUp(Operation *loop) {
    set(loop->getResults());
    if (counting.contains(loop))
      work.obstacle = "the length of a loop depends on data";
  }

  func::FuncOp kernel;
  std::array<int64_t, 3> grid, program{};
  DenseMap<Operation *, SmallVector<Tally, 1>> tallies;
  DenseSet<Operation *> needed, counting; ///< The latter have a tally, or hold an op that has.
  DenseMap<Block *, SmallVector<Operation *>> programs;
  DenseMap<Value, Number> values;
};

} // namespace

void countWork(func::FuncOp kernel, std::span<const uint64_t> arguments,
               std::array<int64_t, 3> grid, report::Work &work) {
  int64_t programs = grid[0] * grid[1] * grid[2], counted = 0;
  // Steps of the golden ratio spread any number of samples evenly.
  auto stride = int64_t(double(programs) * 0.6180339887);
  while (std::gcd(stride, programs) > 1)
    ++stride;
  Counter counter(kernel, arguments, grid);
  for (int64_t number = 0; counted < programs && counter.steps < budget; ++counted) {
    counter.runProgram(number);
    number = (number + stride) % programs;
  }
  for (auto kind : {&report::Work::products, &report::Work::others})
    for (const auto &[type, operations] : counter.work.*kind)
      if (operations > 0)
        (work.*kind)[type] += operations * (double(programs) / double(counted));
  work.programs += double(programs);
  work.programsCounted += double(counted);
  work.guessesBranch |= counter.work.guessesBranch;
  if (work.obstacle.empty())
    work.obstacle = counter.work.obstacle;
}

} // namespace tilec::explain
