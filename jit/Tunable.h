//===- Tunable.h - An instance, and those that tuning offers instead ------===//
#pragma once

#include "jit/JustInTime.h"
#include "jit/TuningKeys.h"
#include "jit/Winners.h"
#include "runtime/core/Race.h"

namespace tilec::jit {

/// What the request defines, and what the options hint, is not tuned. Any thread may call any
/// method.
class Tunable {
public:
  Tunable(std::shared_ptr<Source> source, Request request, Instantiated instantiated,
          std::shared_ptr<Winners> winners);

  /// The winner for this GPU and these sizes, if there is one and it can serve `operands`.
  std::shared_ptr<core::Instance> choose(const std::shared_ptr<core::Device> &device,
                                         core::Operands operands, core::Destination stream);
  Expected<std::vector<core::Trial>> tune(const std::shared_ptr<core::Device> &device,
                                          core::Operands operands);

  const std::shared_ptr<core::Instance> defaults;

private:
  bool searchesSchedules() const;
  bool hasTunedSchedules();
  Expected<std::vector<core::Trial>> raceCandidates(const std::shared_ptr<core::Device> &device,
                                                    const core::Call &call,
                                                    const std::vector<core::Candidate> &all) const;
  Expected<std::vector<core::Candidate>> listCandidates() const;
  bool keepsParameters(const core::Candidate &candidate) const;
  core::Candidate winnerFor(const std::shared_ptr<core::Device> &device, const core::Call &call,
                            core::Destination stream) const;
  Expected<core::Entrant> enter(const std::shared_ptr<core::Device> &device,
                                const core::Candidate &candidate, core::Operands operands) const;
  core::Preparer preparerOf(const std::shared_ptr<core::Device> &device,
                            std::vector<core::Candidate> entrants) const;
  Expected<std::shared_ptr<core::Instance>> instanceOf(const core::Candidate &candidate,
                                                       core::Options options) const;

  std::shared_ptr<Source> source;
  Request request;
  Candidates candidates;
  TuningKeys keys;
  std::shared_ptr<Winners> winners;

  std::mutex mutex;
  std::map<core::Candidate, std::shared_ptr<core::Instance>> instances;
  /// What `choose` gave for recent calls, when `winners` had had `changes`.
  std::map<std::pair<std::shared_ptr<core::Device>, std::vector<std::int64_t>>,
           std::shared_ptr<core::Instance>>
      chosen;
  std::uint64_t changes = 0;
  /// No schedule had been tuned when `winners` had had this many changes.
  std::atomic<std::uint64_t> untunedAt = UINT64_MAX;
};

} // namespace tilec::jit
