//===- Plot.cpp - Draws the loss ------------------------------------------===//
#include "Plot.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>

namespace train {
namespace {

constexpr int width = 720, height = 400, left = 56, right = 684, top = 40, bottom = 352;
constexpr std::size_t mostPoints = 1000;

/// From 0 to `most` or just past it, with a few ticks that are 1, 2 or 5 times a power of ten
/// apart.
struct Axis {
  Axis(double most, double leastGap, double from, double to) : from(from), to(to) {
    double rough = std::max(most / 8, leastGap),
           power = std::pow(10, std::floor(std::log10(rough)));
    double digit = rough / power;
    gap = power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
    ticks = std::max(1, int(std::ceil(most / gap)));
  }

  double place(double value) const { return from + (to - from) * value / (gap * ticks); }

  double from, to, gap;
  int ticks;
};

void label(std::ostream &svg, double x, double y, const char *anchor, const auto &text) {
  svg << "<text x='" << x << "' y='" << y << "' text-anchor='" << anchor << "'>" << text
      << "</text>\n";
}

} // namespace

std::string plot(const std::vector<float> &losses) {
  Axis x(double(losses.size()), 1, left, right);
  Axis y(losses.empty() ? 1 : std::ranges::max(losses), 0.001, bottom, top);
  std::size_t group = std::max<std::size_t>(1, (losses.size() + mostPoints - 1) / mostPoints);

  std::ostringstream svg;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='" << width << "' height='" << height
      << "' font-family='sans-serif' font-size='13' fill='#333'>\n"
      << "<rect width='100%' height='100%' fill='white'/>\n";
  std::string means = group > 1 ? ", as means of " + std::to_string(group) + " steps" : "";
  label(svg, left, top - 16, "start", "Training loss, in nats a byte" + means);
  label(svg, std::midpoint(left, right), height - 10, "middle", "step");
  for (int i = 0; i <= x.ticks; ++i)
    label(svg, x.place(i * x.gap), bottom + 18, "middle", std::llround(i * x.gap));
  for (int i = 0; i <= y.ticks; ++i) {
    double level = y.place(i * y.gap);
    svg << "<path d='M" << left << " " << level << "H" << right << "' stroke='#ddd'/>\n";
    label(svg, left - 8, level + 4, "end", i * y.gap);
  }

  svg << "<polyline fill='none' stroke='#1f66b3' stroke-width='1.5' stroke-linejoin='round' "
         "points='";
  for (std::size_t first = 0; first < losses.size(); first += group) {
    std::size_t end = std::min(first + group, losses.size());
    double total = std::accumulate(losses.begin() + first, losses.begin() + end, 0.0);
    svg << x.place(double(first + 1 + end) / 2) << "," << y.place(total / double(end - first))
        << " ";
  }
  svg << "'/>\n</svg>\n";
  return svg.str();
}

} // namespace train
