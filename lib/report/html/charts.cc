#include "report/html/charts.h"

#include <algorithm>
#include <cmath>

#include "report/suggestion.h"
#include "report/text.h"
#include "support/format.h"

namespace markeb::report {
namespace {

// So many labels fit side by side on the narrowest screen.
constexpr int kMostTicks = 5;

// Maps 0 to `max` onto percentages.
struct Axis {
  const char* title;
  double max;
  double unit;  // Of the labels.
  bool points_up = false;

  double At(double value) const {
    const double percent = 100 * value / std::max(max, 1.0);
    return points_up ? 100 - percent : percent;
  }
  double At(int64_t value) const { return At(static_cast<double>(value)); }

  // Multiples of 1, 2 or 5 times a power of ten of the unit.
  std::vector<double> Ticks() const {
    const double rough = std::max(max / kMostTicks, 1.0) / unit;
    const double power = std::pow(10.0, std::floor(std::log10(rough)));
    const double step = power * (rough > 5 * power ? 10 : (rough > 2 * power ? 5 : (rough > power ? 2 : 1))) * unit;
    std::vector<double> ticks;
    for (int i = 0; i * step <= max; ++i) ticks.push_back(i * step);
    return ticks;
  }
};

std::string Line(const char* style, double x1, double y1, double x2, double y2) {
  return safe::StrFormat(R"(<line class="%s" x1="%.2f%%" y1="%.2f%%" x2="%.2f%%" y2="%.2f%%"/>)", style, x1, y1, x2,
                         y2);
}

std::string Chart(const char* style, const Axis& x, const Axis& y, const std::string& marks) {
  std::string svg = safe::StrFormat(R"(<figure class="chart %s"><p>%s</p><svg role="img" aria-label="%s against %s">)",
                                    style, y.title, y.title, x.title);
  for (const double tick : y.Ticks()) {
    svg += Line("grid", 0, y.At(tick), 100, y.At(tick));
    safe::StrAppendFormat(&svg, R"(<text x="-6" y="%.2f%%" dy="4" class="end">%g</text>)", y.At(tick), tick / y.unit);
  }
  for (const double tick : x.Ticks())
    safe::StrAppendFormat(&svg, R"(<text x="%.2f%%" y="100%%" dy="18" class="mid">%g</text>)", x.At(tick),
                          tick / x.unit);
  return safe::StrFormat("%s\n%s</svg><figcaption>%s</figcaption></figure>\n", svg, marks, x.title);
}

// A label beside `x`, on the side that has room.
std::string Callout(double x, double y, int lower_by, const std::string& text) {
  const bool leftwards = x > 50;
  return safe::StrFormat(R"(<text x="%.2f%%" y="%.2f%%" dx="%d" dy="%d" class="callout%s">%s</text>)", x, y,
                         leftwards ? -8 : 8, lower_by, leftwards ? " end" : "", text);
}

}  // namespace

std::string MemoryMap(const Report& report, int region) {
  constexpr double kCascadeY = -2.5;
  constexpr double kLeastHeight = 0.6;
  const Plan& plan = *report.plan;
  const Axis x = {"Step", static_cast<double>(plan.timeline.size()), 1};
  const Axis y = {"Address, KiB", static_cast<double>(report.region_bytes[region]), 1024, /*points_up=*/true};
  std::string svg;
  for (const Buffer& buffer : plan.buffers) {
    if (buffer.region != region) continue;
    const double top = std::min(y.At(buffer.offset + buffer.size_bytes), y.At(buffer.offset) - kLeastHeight);
    safe::StrAppendFormat(&svg,
                          R"(<rect class="buffer %s" x="%.3f%%" y="%.2f%%" width="%.3f%%" height="%.2f%%">)"
                          "<title>%s\n%s, %s: %s bytes at %s</title></rect>\n",
                          NameOf(buffer.kind), x.At(buffer.live.begin), top,
                          std::max(0.05, x.At(buffer.live.end) - x.At(buffer.live.begin)), y.At(buffer.offset) - top,
                          EscapeMarkup(buffer.name), NameOf(buffer.kind), NameOf(buffer.layout),
                          Grouped(buffer.size_bytes), Grouped(buffer.offset));
  }
  for (const schedule::CascadeSummary& cascade : plan.cascades) {
    svg += Line("cascade", x.At(static_cast<double>(cascade.time.begin) + 0.2), kCascadeY,
                x.At(static_cast<double>(cascade.time.end) - 0.2), kCascadeY);
  }
  if (region == report.SramRegion() && plan.peak_time < std::ssize(plan.timeline)) {
    const double at = x.At(static_cast<double>(plan.peak_time) + 0.5);
    svg += Line("peak", at, 3 * kCascadeY, at, 100) +
           Callout(at, 0, -14, safe::StrFormat("peak, step %d", plan.peak_time));
  }
  return Chart("map", x, y, svg);
}

std::string FrontChart(const Report& report) {
  const std::vector<schedule::FrontPoint> front = BoardFront(report);
  const int64_t used_bytes = report.Use().SramBytes(*report.target);
  const int64_t most_cycles = std::max(front.front().cycles, report.Cycles());
  const bool millions = most_cycles >= 2'000'000;
  const Axis x = {"SRAM, KiB", static_cast<double>(std::max(front.back().total_sram_bytes, used_bytes)) * 1.08, 1024};
  const Axis y = {millions ? "Million cycles" : "Thousand cycles", static_cast<double>(most_cycles) * 1.08,
                  millions ? 1e6 : 1e3, /*points_up=*/true};
  std::string svg;
  for (size_t i = 0; i < front.size(); ++i) {
    const double left = x.At(front[i].total_sram_bytes);
    const double level = y.At(front[i].cycles);
    svg += Line("front", left, level, i + 1 < front.size() ? x.At(front[i + 1].total_sram_bytes) : 100, level);
    if (i > 0) svg += Line("front", left, y.At(front[i - 1].cycles), left, level);
    safe::StrAppendFormat(
        &svg,
        R"(<circle class="point" cx="%.2f%%" cy="%.2f%%" r="4" data-bytes="%d"><title>%s bytes: %s cycles</title></circle>)",
        left, level, front[i].total_sram_bytes, Grouped(front[i].total_sram_bytes), Grouped(front[i].cycles));
  }
  const double at = x.At(used_bytes);
  const double level = y.At(report.Cycles());
  safe::StrAppendFormat(&svg, R"(<circle class="chosen" cx="%.2f%%" cy="%.2f%%" r="6"/>)", at, level);
  // The line falls to the right, so there is room above it on that side and below it on the other.
  return Chart("plans", x, y, svg + Callout(at, level, at > 50 ? 22 : -8, "this plan"));
}

}  // namespace markeb::report
