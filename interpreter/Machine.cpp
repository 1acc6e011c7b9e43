//===- Machine.cpp - Blocks, control flow and the grid --------------------===//
#include "interpreter/Machine.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace tilec::interpreter {
namespace {

void runKernel(func::FuncOp kernel, std::span<const Argument> arguments,
               std::span<const int64_t> dimensions, std::span<const int64_t> grid,
               const Printer &printer, const Launcher &launcher) {
  if (kernel.getNumArguments() != arguments.size() + dimensions.size() || grid.size() > 3)
    reject(kernel, "does not match the launch");
  Machine machine(arguments, printer, launcher);
  llvm::copy(grid, machine.grid.begin());
  if (llvm::any_of(grid, [](int64_t extent) { return extent <= 0; }))
    return;
  for (auto [index, value] : llvm::enumerate(kernel.getArguments()))
    if (!isa<tile::PointerType>(value.getType()))
      machine.cells(value)[0] = index < arguments.size()
                                    ? Format(value.getType()).wrap(arguments[index].bits)
                                    : dimensions[index - arguments.size()];

  Step body = machine.compile(kernel.front());
  auto &[x, y, z] = machine.program;
  for (z = 0; z < machine.grid[2]; ++z)
    for (y = 0; y < machine.grid[1]; ++y)
      for (x = 0; x < machine.grid[0]; ++x)
        body();
}

} // namespace

Cells Machine::cells(Value value) {
  if (outer && !value.getParentRegion()->getParentOfType<tile::ParallelOp>())
    return outer->cells(value);
  Cells &found = values[value];
  if (!found.empty())
    return found;
  std::size_t size = llvm::product_of(tile::shapeOf(value.getType()));
  totalCells += size;
  if (totalCells > maxCells)
    throw Error{ErrorCode::Program, "the kernel's tiles are too large for the interpreter, which "
                                    "has 2 GiB for them; use smaller tiles, or unroll less"};
  return found = storage.emplace_back(size);
}

Step Machine::compile(Block &block) {
  std::vector<Step> steps;
  for (Operation &op : block.without_terminator())
    steps.push_back(compile(&op));
  return [steps = std::move(steps)] {
    stopIfInterrupted();
    for (const Step &step : steps) {
      step();
      stopIfInterrupted();
    }
  };
}

Step Machine::compile(Operation *op) {
  for (Type type : op->getResultTypes())
    if (Type element = getElementTypeOrSelf(type);
        !isa<tile::ViewType, Float16Type, BFloat16Type, Float32Type, Float64Type, Float8E4M3FNType,
             Float8E5M2Type>(element) &&
        !(element.isInteger() && element.getIntOrFloatBitWidth() <= 64))
      reject(op, "has a type that the interpreter does not know");
  if (Step step = compileControlFlow(op))
    return step;
  for (auto family :
       {compileAccess, compileTileOp, compileDebugOp, compileParallel, compileElementwise})
    if (Step step = family(*this, op))
      return step;
  reject(op, "is not an op that the interpreter knows");
}

Step Machine::copy(ValueRange from, ValueRange to) {
  std::vector<Cells> sources, targets;
  for (auto [source, target] : llvm::zip_equal(from, to)) {
    sources.push_back(cells(source));
    targets.push_back(cells(target));
  }
  return [sources, targets, held = std::vector<Cell>()]() mutable {
    held.clear();
    for (Cells source : sources)
      held.insert(held.end(), source.begin(), source.end());
    const Cell *next = held.data();
    for (Cells target : targets)
      std::copy_n(std::exchange(next, next + target.size()), target.size(), target.begin());
  };
}

Step Machine::compileControlFlow(Operation *op) {
  // A region's ops, and then the copy of what it yields.
  auto yielding = [&](Region &region, ValueRange to) -> Step {
    if (region.empty())
      return [] {};
    return [body = compile(region.front()),
            yield = copy(region.front().getTerminator()->getOperands(), to)] {
      body();
      yield();
    };
  };
  if (isa<tile::LaunchOp>(op) && launcher)
    return [this, op] {
      if (Status status = launcher(op); !status)
        throw Error(status.error());
    };
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return [condition = cells(branch.getCondition()),
            ifTrue = yielding(branch.getThenRegion(), op->getResults()),
            ifFalse = yielding(branch.getElseRegion(), op->getResults())] {
      condition[0] ? ifTrue() : ifFalse();
    };
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return [op, lo = cells(loop.getLowerBound()), hi = cells(loop.getUpperBound()),
            step = cells(loop.getStep()), counter = cells(loop.getInductionVar()),
            start = copy(loop.getInitArgs(), loop.getRegionIterArgs()),
            body = yielding(loop.getRegion(), loop.getRegionIterArgs()),
            finish = copy(loop.getRegionIterArgs(), op->getResults())] {
      if (step[0] <= 0)
        reject(op, "has a step that is not positive");
      start();
      for (__int128 i = lo[0]; i < hi[0]; i += step[0]) {
        counter[0] = Cell(i);
        body();
      }
      finish();
    };
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    scf::ConditionOp test = loop.getConditionOp();
    return [start = copy(loop.getInits(), loop.getBeforeArguments()),
            before = compile(*loop.getBeforeBody()), condition = cells(test.getCondition()),
            enter = copy(test.getArgs(), loop.getAfterArguments()),
            body = yielding(loop.getAfter(), loop.getBeforeArguments()),
            finish = copy(test.getArgs(), op->getResults())] {
      start();
      for (before(); condition[0]; before()) {
        enter();
        body();
      }
      finish();
    };
  }
  return {};
}

void reject(Operation *op, const std::string &problem) {
  std::string message = "`" + op->getName().getStringRef().str() + "` " + problem;
  if (auto place = op->getLoc()->findInstanceOf<FileLineColLoc>())
    message += ", at " + place.getFilename().str() + ":" + std::to_string(place.getLine());
  throw Error{ErrorCode::Internal, message};
}

Status run(ModuleOp module, std::span<const Argument> arguments,
           std::span<const int64_t> dimensions, std::span<const int64_t> grid,
           const Printer &printer, const Launcher &launcher) {
  try {
    auto kernels = module.getOps<func::FuncOp>();
    if (!llvm::hasSingleElement(kernels))
      reject(module, "must hold one kernel");
    runKernel(*kernels.begin(), arguments, dimensions, grid, printer, launcher);
    return {};
  } catch (const Error &error) {
    return error;
  } catch (const std::bad_alloc &) {
    return Error{ErrorCode::Device, "the interpreter ran out of memory"};
  }
}

} // namespace tilec::interpreter
