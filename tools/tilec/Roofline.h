//===- Roofline.h - The most that a GPU can compute and move --------------===//
#pragma once

#include "explain/report/Work.h"

#include <tile/tile.hpp>

namespace tilec::cli {

struct Roofs {
  double operations, bytes; ///< In a second.
};

/// For this mix of `operations`, at the GPU's highest clocks. An error says why they are not known.
Expected<Roofs> roofsOf(const tile::Device &gpu, const report::Work::ByType &operations);

} // namespace tilec::cli
