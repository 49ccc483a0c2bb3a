#include "report/charts.h"

#include <algorithm>
#include <cmath>

#include "report/text.h"
#include "support/format.h"

namespace markeb::report {
namespace {

constexpr double kWidth = 1000;
constexpr double kLeft = 70;
constexpr double kRight = 985;
constexpr double kTop = 36;

// Maps 0 to `max` onto the page.
struct Axis {
  double max;
  double from;
  double to;
  double unit;  // Of the labels.

  double At(double value) const { return from + (to - from) * value / std::max(max, 1.0); }
  double At(int64_t value) const { return At(static_cast<double>(value)); }

  // About `count` multiples of 1, 2 or 5 times a power of ten of the unit.
  std::vector<double> Ticks(int count) const {
    const double rough = std::max(max / count, 1.0) / unit;
    const double power = std::pow(10.0, std::floor(std::log10(rough)));
    const double step = power * (rough > 5 * power ? 10 : (rough > 2 * power ? 5 : (rough > power ? 2 : 1))) * unit;
    std::vector<double> ticks;
    for (int i = 0; i * step <= max; ++i) ticks.push_back(i * step);
    return ticks;
  }
};

std::string StartChart(const Axis& x, const Axis& y, const char* x_title, const char* y_title) {
  std::string svg = safe::StrFormat(R"(<svg viewBox="0 0 %g %g" role="img" aria-label="%s against %s">)", kWidth,
                                    y.from + 44, y_title, x_title);
  for (double tick : y.Ticks(6)) {
    safe::StrAppendFormat(&svg, R"(<path class="grid" d="M%g %.1fH%g"/><text x="%g" y="%.1f" class="end">%g</text>)",
                          kLeft, y.At(tick), kRight, kLeft - 8, y.At(tick) + 4, tick / y.unit);
  }
  for (double tick : x.Ticks(12)) {
    safe::StrAppendFormat(&svg, R"(<path class="grid" d="M%.1f %gv5"/><text x="%.1f" y="%g" class="mid">%g</text>)",
                          x.At(tick), y.from, x.At(tick), y.from + 19, tick / x.unit);
  }
  safe::StrAppendFormat(&svg, R"(<text x="%g" y="%g" class="mid">%s</text>)", (kLeft + kRight) / 2, y.from + 39,
                        x_title);
  safe::StrAppendFormat(&svg, R"svg(<text transform="translate(14 %g) rotate(-90)" class="mid">%s</text>)svg",
                        (y.from + y.to) / 2, y_title);
  return svg + "\n";
}

bool LabelGoesLeft(double x) { return x > kWidth * 0.6; }

// A label beside `x`, on the side that has room.
std::string Callout(double x, double y, const std::string& text) {
  const bool leftwards = LabelGoesLeft(x);
  return safe::StrFormat(R"(<text x="%.1f" y="%.1f" class="callout%s">%s</text>)", x + (leftwards ? -10 : 10), y,
                         leftwards ? " end" : "", text);
}

}  // namespace

std::string StepLabel(const Report& report, int64_t step) {
  const int op = report.plan->timeline[step].source_op;
  if (op < 0) return "a copy";
  const Operator& source = report.operators[op];
  return EscapeMarkup(safe::StrFormat("%d %s %s", source.index, source.kind, source.name));
}

std::string MemoryMap(const Report& report, int region) {
  const Plan& plan = *report.plan;
  const Axis x = {static_cast<double>(plan.timeline.size()), kLeft, kRight, 1};
  const Axis y = {static_cast<double>(report.region_bytes[region]), 340, kTop, 1024};
  std::string svg = StartChart(x, y, "step", "address, KiB");
  for (const Buffer& buffer : plan.buffers) {
    if (buffer.region != region) continue;
    // Even the smallest buffer can be seen.
    const double top = std::min(y.At(buffer.offset + buffer.size_bytes), y.At(buffer.offset) - 2);
    safe::StrAppendFormat(&svg,
                          R"(<rect class="buffer %s" x="%.1f" y="%.1f" width="%.1f" height="%.1f">)"
                          "<title>%s\n%s, %s: %s bytes at %s</title></rect>\n",
                          NameOf(buffer.kind), x.At(buffer.live.begin), top,
                          std::max(0.5, x.At(buffer.live.end) - x.At(buffer.live.begin)), y.At(buffer.offset) - top,
                          EscapeMarkup(buffer.name), NameOf(buffer.kind), NameOf(buffer.layout),
                          Grouped(buffer.size_bytes), Grouped(buffer.offset));
  }
  for (const schedule::CascadeSummary& cascade : plan.cascades) {
    safe::StrAppendFormat(&svg, R"(<path class="cascade" d="M%.1f %gv-6H%.1fv6"/>)", x.At(cascade.time.begin) + 1,
                          kTop - 4, x.At(cascade.time.end) - 1);
  }
  if (region == report.SramRegion() && plan.peak_time < std::ssize(plan.timeline)) {
    const double at = x.At(static_cast<double>(plan.peak_time) + 0.5);
    safe::StrAppendFormat(&svg, R"(<path class="peak" d="M%.1f 4V%g"/>)", at, y.from);
    svg += Callout(at, 15, safe::StrFormat("peak, step %d", plan.peak_time));
  }
  return svg + "</svg>\n";
}

std::string FrontChart(const Report& report) {
  const std::vector<schedule::FrontPoint>& front = report.plan->front;
  const int64_t used_bytes = report.region_bytes[report.SramRegion()];
  const schedule::FrontPoint* chosen = &front.front();
  for (const schedule::FrontPoint& point : front) {
    if (point.sram_bytes <= used_bytes) chosen = &point;
  }
  const bool millions = front.front().cycles >= 2'000'000;
  const Axis x = {static_cast<double>(front.back().sram_bytes) * 1.08, kLeft, kRight, 1024};
  const Axis y = {static_cast<double>(front.front().cycles) * 1.08, 230, 12, millions ? 1e6 : 1e3};
  std::string svg = StartChart(x, y, "SRAM, KiB", millions ? "million cycles" : "thousand cycles");
  safe::StrAppendFormat(&svg, R"(<path class="front" d="M%.1f %.1f)", x.At(front[0].sram_bytes), y.At(front[0].cycles));
  for (const schedule::FrontPoint& point : front) {
    safe::StrAppendFormat(&svg, "H%.1fV%.1f", x.At(point.sram_bytes), y.At(point.cycles));
  }
  safe::StrAppendFormat(&svg, "H%g\"/>\n", kRight);
  for (const schedule::FrontPoint& point : front) {
    safe::StrAppendFormat(
        &svg,
        R"(<circle class="%s" cx="%.1f" cy="%.1f" r="%d"><title>%s bytes: %s cycles, %s bytes of flash</title></circle>)",
        &point == chosen ? "chosen" : "point", x.At(point.sram_bytes), y.At(point.cycles), &point == chosen ? 6 : 3,
        Grouped(point.sram_bytes), Grouped(point.cycles), Grouped(point.flash_bytes));
  }
  // The line falls to the right, so there is room above it on that side and below it on the other.
  const double at = x.At(chosen->sram_bytes);
  return svg + Callout(at, y.At(chosen->cycles) + (LabelGoesLeft(at) ? 22 : -8), "this plan") + "</svg>\n";
}

}  // namespace markeb::report
