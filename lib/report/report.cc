#include "report/report.h"

#include <algorithm>

#include "target/config.h"

namespace markeb::report {

int64_t Report::Count(Placement placement) const {
  return std::count_if(operators.begin(), operators.end(),
                       [&](const Operator& op) { return op.placement == placement; });
}

int64_t Report::Sum(int64_t Segment::* field) const {
  int64_t sum = 0;
  for (const Segment& segment : segments) {
    if (__builtin_add_overflow(sum, segment.*field, &sum)) return INT64_MAX;
  }
  return sum;
}

int64_t Report::CpuCycles() const {
  int64_t sum = state_copy_cycles;
  for (const Operator& op : operators) {
    if (op.placement == Placement::kCpu && __builtin_add_overflow(sum, op.cpu_cycles, &sum)) return INT64_MAX;
  }
  return sum;
}

int64_t Report::LongestSegmentCycles() const {
  return segments.empty() ? 0 : std::ranges::max(segments, {}, &Segment::cycles).cycles;
}

double Report::Seconds(int64_t cycles) const { return target ? static_cast<double>(cycles) / target->clock_hz : 0; }

int Report::SramRegion() const { return target ? target->SramRegion() : target::kArenaRegion; }

int64_t Report::SramBytes() const { return Program::SramBytes(SramRegion() == target::kFastRegion); }

std::vector<int> Report::PeakBuffers() const {
  std::vector<int> alive;
  if (!plan) return alive;
  const Range peak = {plan->peak_time, plan->peak_time + 1};
  for (int i = 0; i < std::ssize(plan->buffers); ++i) {
    if (plan->buffers[i].region == SramRegion() && plan->buffers[i].live.Meets(peak)) alive.push_back(i);
  }
  std::sort(alive.begin(), alive.end(), [&](int a, int b) {
    return std::pair(-plan->buffers[a].size_bytes, a) < std::pair(-plan->buffers[b].size_bytes, b);
  });
  return alive;
}

const char* Report::BoundOf(const Operator& op) const {
  if (!op.bound || !target) return "";
  if (op.bound != sim::Bound::kPort0 && op.bound != sim::Bound::kPort1) return sim::NameOf(*op.bound);
  return target::NameOf(target->memories[op.bound == sim::Bound::kPort0 ? 0 : 1].kind);
}

const char* NameOf(Placement placement) {
  constexpr const char* kNames[] = {"npu", "cpu", "folded"};
  return kNames[static_cast<int>(placement)];
}

const char* NameOf(schedule::BufferKind kind) {
  constexpr const char* kNames[] = {"input", "output", "variable", "feature_map", "ring", "weights"};
  return kNames[static_cast<int>(kind)];
}

const char* NameOf(Layout layout) { return layout == Layout::kNhwc ? "NHWC" : "NHCWB16"; }

}  // namespace markeb::report
