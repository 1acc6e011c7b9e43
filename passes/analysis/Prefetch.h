//===- Prefetch.h - Which copies can run ahead of their use ---------------===//
#pragma once

#include "dialects/sm/SmDialect.h"

namespace tilec {

/// What keeps a copy out of a channel.
enum class Obstacle {
  Written,   ///< The tensor may change while the kernel runs.
  NoVectors, ///< The window does not move 16 bytes at a time.
  Shape,     ///< It does not fill whole panels of its buffer.
  NoBox,     ///< TMA cannot describe it.
  Warps,     ///< They are not whole groups that leave room for a producer.
  Control,   ///< Whether it runs is not known ahead.
  Place,     ///< Where it reads is not known ahead.
};

/// Nothing if TMA or, on sm_80, `cp.async` can make `copy` ahead of time.
std::optional<Obstacle> obstacleToChannel(sm::CopyOp copy);

} // namespace tilec
