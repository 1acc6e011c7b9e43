//===- Planner.cpp - From candidates to a step of the plan ----------------===//
#include "fusion/plan/Planner.h"

#include "dialects/tile/Overlap.h"
#include "fusion/emit/KernelEmitter.h"
#include "fusion/terms/Print.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace tilec::fusion {

static Derived emit(Pool &pool, Draft &draft) {
  formViews(pool, draft.formula, draft.schedule);
  padEdges(pool, draft.formula, draft.schedule);
  LoopBounds bounds = boundLoops(pool, draft.formula, draft.schedule);
  verify(pool, draft.formula);
  Derived derived = KernelEmitter(pool, draft.formula, draft.schedule, bounds).run();
  IRRewriter rewriter(pool.builder.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, *derived.kernel.module);
  return derived;
}

static void markAsFollowing(const manifest::Signature &func, Derived &derived) {
  auto kernel = *derived.kernel.module->getOps<func::FuncOp>().begin();
  auto unit = UnitAttr::get(kernel.getContext());
  kernel->setAttr(tile::followsName, unit);
  for (auto [place, operand] : llvm::enumerate(derived.launch.operands))
    if (const auto *view = std::get_if<manifest::View>(&operand);
        view && view->tensor < std::ssize(func.arguments) &&
        func.arguments[view->tensor].mode == manifest::Mode::In)
      kernel.setArgAttr(place, tile::settledName, unit);
}

manifest::Step emitStep(Pool &pool, std::vector<Candidate> &candidates, int line, Early early,
                        const tile::Hints &hints, KernelSet &kernels) {
  manifest::Step step;
  for (Candidate &candidate : candidates) {
    std::vector<manifest::Launch> &launches = step.emplace_back(candidate.cost).launches;
    for (Draft &draft : candidate.proposal.drafts) {
      Derived derived = emit(pool, draft);
      if (early == Early::All || (early == Early::AllButFirst && !launches.empty()))
        markAsFollowing(pool.signature, derived);
      derived.kernel.hints = hints;
      derived.launch.kernel = kernels.add(std::move(derived.kernel));
      derived.launch.line = line;
      launches.push_back(std::move(derived.launch));
    }
  }
  return step;
}

void takeTemporaries(const Pool &pool, size_t kept, manifest::LaunchPlan &plan) {
  int arguments = pool.signature.arguments.size();
  plan.temporaries.assign(pool.temporaries.begin(), pool.temporaries.begin() + kept);
  DenseMap<int, int> numbers;
  auto renumber = [&](int &tensor) {
    if (tensor < arguments + static_cast<int>(kept))
      return;
    auto [place, isNew] = numbers.try_emplace(tensor, arguments + plan.temporaries.size());
    if (isNew)
      plan.temporaries.push_back(pool.temporaries[tensor - arguments]);
    tensor = place->second;
  };
  auto renumberAll = [&](manifest::Step &step) {
    for (manifest::Candidate &candidate : step)
      for (manifest::Launch &launch : candidate.launches)
        for (manifest::Operand &operand : launch.operands)
          if (auto *view = std::get_if<manifest::View>(&operand))
            renumber(view->tensor);
  };
  llvm::for_each(plan.steps, renumberAll);
  for (manifest::Snapshot &snapshot : plan.snapshots) {
    renumber(snapshot.temporary);
    renumberAll(snapshot.step);
  }
}

} // namespace tilec::fusion
