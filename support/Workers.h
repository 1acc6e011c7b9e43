//===- Workers.h - Other threads, which share the caller's interrupt ------===//
#pragma once

#include "support/Interrupt.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <memory>
#include <sched.h>
#include <thread>
#include <vector>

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

/// Calls `work` with each index below `count`, on as many threads as there are cores, and waits for
/// them all. It fails only if this thread is interrupted.
Status sideBySide(std::size_t count, const auto &work) {
  std::atomic<std::size_t> next = 0;
  auto takeTurns = [&] {
    for (std::size_t i = next++; i < count && !isInterrupted(); i = next++)
      work(i);
  };
  cpu_set_t cores;
  std::size_t threads = std::min<std::size_t>(
      count, sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1);
  if (threads <= 1) {
    takeTurns();
    return checkInterrupt();
  }
  std::vector<std::future<void>> workers(threads);
  InterruptRelay relay;
  for (std::future<void> &worker : workers)
    worker = std::async(std::launch::async, relay.wrap(takeTurns));
  for (const std::future<void> &worker : workers)
    TILE_TRY(relay.await(worker));
  std::ranges::for_each(workers, &std::future<void>::get);
  return {};
}

} // namespace tilec
