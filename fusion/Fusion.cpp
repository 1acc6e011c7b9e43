//===- Fusion.cpp - From a `func` to a plan of kernels --------------------===//
//
//   func ─partition→ a formula for each kernel ─tiling→ schedules ─rewrite→ ─emit→ kernels
//
//===----------------------------------------------------------------------===//
#include "fusion/Fusion.h"

#include "fusion/Explain.h"
#include "fusion/terms/Sizes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec::fusion {
namespace {

/// A copy of each argument that a call could also pass to be written.
std::vector<manifest::Snapshot> snapshotsOf(Pool &pool, Planner &planner) {
  std::vector<manifest::Snapshot> snapshots;
  const std::vector<manifest::Argument> &arguments = pool.signature.arguments;
  for (auto [number, argument] : llvm::enumerate(arguments)) {
    auto mayAlias = [&](const manifest::Argument &other) {
      return other.mode != manifest::Mode::In && !other.absent &&
             bytesOf(other.type) == bytesOf(argument.type) &&
             other.shape.size() == argument.shape.size();
    };
    if (!argument.isTensor || argument.absent || argument.mode != manifest::Mode::In ||
        llvm::none_of(arguments, mayAlias))
      continue;
    manifest::View whole{static_cast<int>(number), {}, {}};
    for (const manifest::Extent &extent : argument.shape) {
      whole.axes.push_back({extent.value, static_cast<int>(whole.start.size())});
      whole.start.push_back(manifest::Expr::constant(0));
    }
    int source = viewOf(pool, whole);
    manifest::Temporary &copy = pool.temporaries.emplace_back(argument.type);
    whole.tensor = arguments.size() + pool.temporaries.size() - 1;
    Terms indices;
    for (const View::Axis &axis : pool.view(source).axes) {
      copy.shape.push_back(exprOf(pool, axis.extent));
      indices.push_back(pool.axis(axis.extent, indices));
    }
    Formula formula{
        llvm::filter_to_vector<4>(indices, [](Term t) { return t->kind == Kind::Axis; }),
        {pool.write(viewOf(pool, whole), indices, pool.read(source, indices), indices)}};
    snapshots.push_back({static_cast<int>(number), whole.tensor,
                         planner.plan(formula, 0, /*onlyFirst=*/true).step});
  }
  return snapshots;
}

Planned planFunc(tile::FuncOp func, const sm::Target &target) {
  Planned planned;
  manifest::Signature signature = tile::signatureOf(func);
  Pool pool(func.getLoc(), signature, tile::temporariesOf(func));
  Body body(pool, func);
  KernelSet kernels(signature.name);
  Planner planner(pool, tile::hintsOf(func), target, kernels);
  std::vector<Part> parts = partition(body);
  dropCopies(body, parts);
  planned.explanation = "func " + signature.name + "\n";
  for (const Part &part : parts) {
    auto launch = dyn_cast<tile::LaunchOp>(part.ops[0]);
    Explained explained = launch ? planner.plan(*part.launch, tile::extract(body.kernelOf(launch)))
                                 : planner.plan(part.formula, lineOf(part.ops[0]));
    planned.plan.steps.push_back(explained.step);
    planned.explanation += explainStep(planned.plan.steps.size(), part, explained);
  }
  planned.explanation += explainMemory(body, parts);
  planned.plan.snapshots = snapshotsOf(pool, planner);
  planned.plan.temporaries = pool.temporaries;
  planned.kernels = std::move(kernels).take();
  return planned;
}

} // namespace

Expected<Planned> plan(ModuleOp module, const sm::Target &target, ArrayRef<Sample>, bool) {
  module.getContext()->loadDialect<func::FuncDialect, math::MathDialect, scf::SCFDialect>();
  tile::FuncOp func = *module.getOps<tile::FuncOp>().begin();
  try {
    return planFunc(func, target);
  } catch (const Error &error) {
    return Error{error.code,
                 "a bug in Tile: cannot fuse `" + func.getSymName().str() + "`: " + error.message};
  }
}

} // namespace tilec::fusion
