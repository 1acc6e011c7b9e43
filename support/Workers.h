//===- Workers.h - Other threads, which share the caller's interrupt ------===//
#pragma once

#include "support/Interrupt.h"

#include <atomic>
#include <future>
#include <memory>
#include <thread>

namespace tilec {

/// Only a check's own thread may call it, so that thread passes the answer on while it waits.
class InterruptRelay {
public:
  /// `work`, for another thread.
  auto wrap(auto work) const {
    return [raised = raised, work = std::move(work)] {
      auto read = [](void *flag) -> std::int32_t {
        return *static_cast<std::atomic<bool> *>(flag);
      };
      interruptCheck = {read, raised.get()};
      return work();
    };
  }

  /// Waits until `future` is ready, or this thread is interrupted.
  Status await(const auto &future) const {
    using namespace std::chrono_literals;
    while (!isInterrupted() && future.wait_for(10ms) == std::future_status::timeout) {
    }
    *raised = interruptCheck.raised;
    return checkInterrupt();
  }

private:
  std::shared_ptr<std::atomic<bool>> raised = std::make_shared<std::atomic<bool>>();
};

/// What `work` gives, unless this thread is interrupted first. `work` is then left to end by
/// itself, so it must own all that it uses, and must not call the user's functions.
template <typename Work>
std::invoke_result_t<Work> abandonable(Work work) {
  if (!interruptCheck.function)
    return work();
  TILE_TRY(checkInterrupt());
  InterruptRelay relay;
  std::packaged_task<std::invoke_result_t<Work>()> task(relay.wrap(std::move(work)));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  TILE_TRY(relay.await(result));
  return result.get();
}

} // namespace tilec
