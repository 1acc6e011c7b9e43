//===- Planner.cpp - From a part of a func to a step of its plan ----------===//
#include "fusion/plan/Planner.h"

#include "fusion/Explain.h"
#include "fusion/emit/KernelEmitter.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace tilec::fusion {

using manifest::Expr;

manifest::Launch Planner::emit(Draft &draft) {
  formViews(pool, draft.formula);
  padEdges(pool, draft.formula, draft.schedule);
  LoopBounds bounds = boundLoops(pool, draft.formula, draft.schedule);
  Derived derived = KernelEmitter(pool, draft.formula, draft.schedule, bounds).run();
  IRRewriter rewriter(pool.builder.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, *derived.kernel.module);
  derived.kernel.hints = hints;
  derived.launch.kernel = kernels.add(std::move(derived.kernel));
  return derived.launch;
}

Explained Planner::plan(const Formula &formula, int line, bool onlyFirst) {
  std::vector<Proposal> proposals = proposeCandidates(pool, formula, target, names, onlyFirst);
  Explained explained;
  for (Proposal &proposal : proposals) {
    manifest::Candidate &candidate =
        explained.step.emplace_back(proposals.size() == 1 ? Expr::real(0) : proposal.cost);
    SmallVector<std::string> texts;
    for (Draft &draft : proposal.drafts) {
      manifest::Launch &launch = candidate.launches.emplace_back(emit(draft));
      launch.line = line;
      texts.push_back(kernels.nameOf(launch.kernel) + ": " + explainTiles(pool, draft, names));
      explained.notes.merge(draft.formula.notes);
    }
    explained.candidates.push_back(llvm::join(texts, "\n     then "));
  }
  return explained;
}

Explained Planner::plan(manifest::Launch launch, tile::EntryModule kernel) {
  std::string name = kernel.signature.name;
  launch.kernel = kernels.add(std::move(kernel));
  return {{{Expr::real(0), {std::move(launch)}}}, {name}, {}};
}

} // namespace tilec::fusion
