//===- Explain.h - The text of `tilec explain`, and of each stage ---------===//
#pragma once

#include "fusion/lower/Lower.h"
#include "fusion/plan/Candidates.h"
#include "fusion/plan/KernelSet.h"

namespace tilec::fusion {

/// `--emit terms` and `--emit groups`.
std::string printGroups(const Pool &pool, llvm::ArrayRef<Group> groups);
/// A step of `--emit schedules`: each proposal, cheapest first, with the parts of its cost.
std::string printSchedules(const Pool &pool, int number, const Group &group, Chooser &chooser);

/// Gathers what `tilec explain` says of a func's steps.
class Explainer {
public:
  /// With a `call`, it shows only the candidates that this takes.
  Explainer(const Body &body, const Chooser &chooser, const KernelSet &kernels, const Sample *call)
      : body(body), chooser(chooser), kernels(kernels), call(call) {}

  void add(const Group &group, llvm::ArrayRef<Candidate> candidates, const manifest::Step &step);
  /// `reasons` say why each value is stored.
  std::string finish(llvm::ArrayRef<Group> groups,
                     const llvm::DenseMap<mlir::Value, std::string> &reasons) const;

private:
  const Body &body;
  const Chooser &chooser;
  const KernelSet &kernels;
  const Sample *call;
  std::vector<std::pair<std::string, std::string>> steps; ///< The lines of each, and the rest.
};

} // namespace tilec::fusion
