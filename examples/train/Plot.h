//===- Plot.h - Draws the loss --------------------------------------------===//
#pragma once

#include <string>
#include <vector>

namespace train {

/// An SVG of each step's loss, which must be finite. A long run is drawn as means of several steps.
std::string plot(const std::vector<float> &losses);

} // namespace train
