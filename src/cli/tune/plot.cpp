#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "base/number.h"
#include "cli/markup.h"
#include "cli/tune/show.h"

namespace braid::cli {
namespace {

constexpr double kWidth = 400;
constexpr double kHeight = 300;
constexpr double kMargin = 70;
constexpr double kLineHeight = 18;
constexpr const char* kColours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};

std::string stroke_of(size_t run) {
  return formatted(R"(fill="none" stroke-width="2" stroke="{}" stroke-dasharray="{}")",
                   kColours[run % std::size(kColours)], run / std::size(kColours) % 2 == 0 ? "none" : "5 3");
}

std::string label(double x, double y, const char* anchor, const std::string& text) {
  return formatted(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)"
                   "\n",
                   x, y, anchor, escaped(text));
}

std::string grid_line(double x1, double y1, double x2, double y2) {
  return formatted(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="#ddd"/>)"
                   "\n",
                   x1, y1, x2, y2);
}

/// From one whole step to another, around all the values that it was given.
class Axis {
 public:
  void include(double value) {
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }

  /// Returns the ticks. A step is 1, 2 or 5 times a power of ten, and at least `finest`.
  std::vector<double> settle(double finest) {
    if (low_ > high_) low_ = high_ = 0;
    const double rough = std::max((high_ - low_) / 8, finest);
    double step = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {2.0, 2.5, 2.0})
      if (step < rough) step *= factor;
    low_ = std::floor(low_ / step) * step;
    const int steps = std::max(1, static_cast<int>(std::ceil((high_ - low_) / step)));
    high_ = low_ + steps * step;
    std::vector<double> ticks;
    for (int i = 0; i <= steps; ++i) ticks.push_back(low_ + i * step);
    return ticks;
  }

  double share(double value) const { return (value - low_) / (high_ - low_); }

 private:
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

std::string panel(const std::vector<ComparedRun>& runs, double left, bool of_time) {
  const auto height_of = [&](const Timing& timing) {
    return of_time ? std::log10(timing.time_us) : std::clamp(timing.busbw, 0.0, 1e9);
  };
  Axis across;
  Axis up;
  if (!of_time) up.include(0);
  for (const ComparedRun& shown : runs) {
    for (const auto& [bytes, timing] : shown.curve) {
      across.include(std::log2(bytes));
      up.include(height_of(timing));
    }
  }
  const std::vector<double> sizes = across.settle(1);
  const std::vector<double> heights = up.settle(of_time ? 1 : 0.01);
  const auto x = [&](double log_size) { return left + kWidth * across.share(log_size); };
  const auto y = [&](double height) { return kMargin / 2 + kHeight * (1 - up.share(height)); };

  std::string svg = label(left, kMargin / 2 - 12, "start", of_time ? "Time (µs)" : "Bus bandwidth (GB/s)");
  for (const double tick : sizes)
    svg += grid_line(x(tick), y(heights.front()), x(tick), y(heights.back())) +
           label(x(tick), y(heights.front()) + kLineHeight, "middle",
                 tick < 64 ? size_text(uint64_t{1} << std::lround(tick)) : "");
  for (const double tick : heights)
    svg += grid_line(left, y(tick), left + kWidth, y(tick)) +
           label(left - 6, y(tick) + 4, "end", formatted("{:.7g}", of_time ? std::pow(10, tick) : tick));
  svg += label(left + kWidth / 2, y(heights.front()) + 2 * kLineHeight, "middle", "Size (bytes)");
  for (size_t i = 0; i < runs.size(); ++i) {
    std::string points;
    for (const auto& [bytes, timing] : runs[i].curve)
      points += formatted("{:.1f},{:.1f} ", x(std::log2(bytes)), y(height_of(timing)));
    // Twice, so that a run of one size is a dot.
    svg += formatted(R"(<polyline points="{}{}" stroke-linecap="round" {}/>)"
                     "\n",
                     points, runs[i].curve.size() == 1 ? points : "", stroke_of(i));
  }
  return svg;
}

}  // namespace

std::string plot(const std::vector<ComparedRun>& runs) {
  const double legend = kMargin / 2 + kHeight + 3.5 * kLineHeight;
  std::string svg =
      formatted(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
                R"(font-family="sans-serif" font-size="12">)"
                "\n"
                R"(<rect width="100%" height="100%" fill="white"/>)"
                "\n",
                2 * kWidth + 2.5 * kMargin, legend + kLineHeight * static_cast<double>(runs.size()));
  svg += panel(runs, kMargin, true) + panel(runs, 2 * kMargin + kWidth, false);
  for (size_t i = 0; i < runs.size(); ++i) {
    const double y = legend + kLineHeight * static_cast<double>(i);
    svg += formatted(R"(<path d="M{} {}h24" {}/>)"
                     "\n",
                     kMargin, y - 4, stroke_of(i)) +
           label(kMargin + 32, y, "start", runs[i].run.name + (runs[i].much_slower() ? " (much slower)" : ""));
  }
  return svg + "</svg>\n";
}

}  // namespace braid::cli
