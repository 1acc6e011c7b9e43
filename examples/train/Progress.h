//===- Progress.h - The line that shows how a run is going ----------------===//
#pragma once

#include <chrono>
#include <cstdio>

#include <unistd.h>

namespace train {

/// A terminal gets one line that changes, and a log gets a new one every few seconds.
class Progress {
public:
  explicit Progress(std::size_t lastStep) : lastStep(lastStep) {}
  Progress(const Progress &) = delete;
  ~Progress() {
    show();
    if (isTerminal && step != 0)
      std::fputc('\n', stderr);
  }

  void add(std::size_t newStep, float loss) {
    bool isFirst = step == 0;
    step = newStep;
    total += loss;
    ++count;
    if (isFirst || seconds() >= (isTerminal ? 0.25 : 5))
      show();
  }

private:
  using Clock = std::chrono::steady_clock;

  double seconds() const { return std::chrono::duration<double>(Clock::now() - shown).count(); }

  /// The means since the last time.
  void show() {
    if (count == 0)
      return;
    double each = seconds() / count;
    std::fprintf(stderr, "%sstep %zu of %zu, loss %.4f, %.1f ms a step, %.0f s left%s",
                 isTerminal ? "\r" : "", step, lastStep, total / count, 1000 * each,
                 each * double(lastStep - step), isTerminal ? "\x1b[K" : "\n");
    shown = Clock::now();
    total = count = 0;
  }

  bool isTerminal = isatty(STDERR_FILENO);
  Clock::time_point shown = Clock::now();
  std::size_t lastStep, step = 0;
  double total = 0;
  int count = 0;
};

} // namespace train
