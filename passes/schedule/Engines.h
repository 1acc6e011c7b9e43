//===- Engines.h - Who can make a copy ahead of its use -------------------===//
#pragma once

#include "dialects/sm/SmDialect.h"
#include "passes/analysis/Facts.h"
#include "passes/analysis/Remarks.h"

namespace tilec {

struct EngineChoice {
  sm::Engine engine;
  Cause cause; ///< Why a faster one would not do, if there is one.
};

inline bool multiplies(mlir::Operation *op) {
  return holds<sm::WgmmaOp, sm::MmaOp, sm::FmaProductOp>(op);
}

/// The fastest that can make `copy`: TMA, the movers, a pipeline, or else the threads at once.
EngineChoice chooseEngine(sm::CopyOp copy);

/// Nothing if TMA can take the boxes of `copy`, wherever its mask does not cut them.
std::optional<Cause> whyNoBoxes(sm::CopyOp copy);

/// Why the producer's warpgroup could not run `op` ahead of the others, if it could not.
std::optional<Cause> whyNoProducer(mlir::Operation *op);

} // namespace tilec
