//===- Replay.h - A plan's launches, kept for the next call ---------------===//
#pragma once

#include "runtime/core/Module.h"

namespace tilec::core {

/// Checking and packing a call takes longer than the driver's launch does, and most of it holds for
/// the next call of the same shapes. Only for a GPU. The plan outlives it.
class Replay {
public:
  /// Makes every check that `Launchable::launch` does.
  static Expected<std::unique_ptr<Replay>> record(const Launchable &plan,
                                                  std::vector<Operand> operands,
                                                  driver::Address workspace, driver::Stream stream);

  /// Moves the tensors to `addresses`, one for each operand, and checks what that may change.
  /// Each must keep its alignment, and the same ones must coincide. If it cannot, or a check fails,
  /// this is of no more use.
  bool move(std::span<const driver::Address> addresses, driver::Address to, driver::Stream stream);
  Status run(driver::Stream stream) const;

private:
  Replay(const Launchable &plan, std::vector<Operand> operands, driver::Address workspace)
      : plan(plan), operands(std::move(operands)), allocations(this->operands.size()),
        workspace(workspace) {}
  Status pack();

  const Launchable &plan;
  std::vector<Operand> operands;
  std::vector<AddressRange> allocations; ///< Where each operand lies, once it has moved.
  driver::Address workspace;
  Call call;
  Ready ready;
  std::vector<Packed> launches;
};

} // namespace tilec::core
