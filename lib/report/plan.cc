#include "report/plan.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "support/text.h"

namespace markeb::report {
namespace {

int64_t OccupiedBytes(const schedule::Summary& summary, int region, int64_t time) {
  std::vector<Range> ranges;
  for (const schedule::BufferSummary& buffer : summary.buffers) {
    if (buffer.region != region || !buffer.live.Meets({time, time + 1})) continue;
    ranges.push_back({buffer.offset, buffer.offset + buffer.size_bytes});
  }
  std::sort(ranges.begin(), ranges.end());
  int64_t bytes = 0;
  int64_t end = 0;
  for (const Range& range : ranges) {
    bytes += std::max<int64_t>(0, range.end - std::max(range.begin, end));
    end = std::max(end, range.end);
  }
  return bytes;
}

// The planner names the step whose feature maps set the size. Weights that are fetched ahead fill the space that this
// leaves at other steps, so a fuller step is the answer only if those weights have clearly made the SRAM larger.
int64_t PeakTime(const schedule::Summary& summary, int region) {
  // Buffers may overlap, so their sum only shortlists the steps.
  constexpr size_t kShortlist = 32;
  std::vector<int64_t> changes(summary.timeline.size() + 1);
  for (const schedule::BufferSummary& buffer : summary.buffers) {
    if (buffer.region != region) continue;
    changes[std::clamp<int64_t>(buffer.live.begin, 0, std::ssize(changes) - 1)] += buffer.size_bytes;
    changes[std::clamp<int64_t>(buffer.live.end, 0, std::ssize(changes) - 1)] -= buffer.size_bytes;
  }
  std::vector<std::pair<int64_t, int64_t>> steps;
  int64_t sum = 0;
  for (size_t time = 0; time < summary.timeline.size(); ++time) steps.emplace_back(-(sum += changes[time]), time);
  std::sort(steps.begin(), steps.end());
  steps.resize(std::min(steps.size(), kShortlist));

  int64_t peak_time = summary.peak_time;
  int64_t to_beat = OccupiedBytes(summary, region, peak_time) * 11 / 10;
  for (const auto& step : steps) {
    const int64_t bytes = OccupiedBytes(summary, region, step.second);
    if (bytes > to_beat) peak_time = step.second;
    to_beat = std::max(to_beat, bytes);
  }
  return peak_time;
}

}  // namespace

void AddToPlan(const schedule::Summary& summary, int subgraph, const std::vector<int>& numbers, int sram_region,
               Plan& plan) {
  if (plan.timeline.empty()) plan.peak_time = PeakTime(summary, sram_region);
  const int64_t start = std::ssize(plan.timeline);
  const auto shifted = [&](Range range) { return Range{range.begin + start, range.end + start}; };

  for (schedule::TimelineEntry entry : summary.timeline) {
    if (entry.source_op >= 0) entry.source_op = numbers[entry.source_op];
    plan.timeline.push_back(entry);
  }
  // Slices of one filter that take turns at one address are one buffer to the reader.
  std::map<std::tuple<int64_t, Range, std::string>, size_t> slots;
  for (schedule::BufferSummary buffer : summary.buffers) {
    buffer.name = Printable(buffer.name);
    buffer.live = shifted(buffer.live);
    size_t slot = plan.buffers.size();
    if (buffer.kind == schedule::BufferKind::kWeights) {
      slot = slots.emplace(std::tuple(buffer.offset, buffer.live, buffer.name), slot).first->second;
    }
    if (slot == plan.buffers.size()) plan.buffers.push_back({buffer, subgraph});
    plan.buffers[slot].size_bytes = std::max(plan.buffers[slot].size_bytes, buffer.size_bytes);
  }
  for (schedule::CascadeSummary cascade : summary.cascades) {
    cascade.time = shifted(cascade.time);
    plan.cascades.push_back(cascade);
  }
  plan.macs += summary.macs;
  plan.raw_weight_bytes += summary.raw_weight_bytes;
  plan.encoded_weight_bytes += summary.encoded_weight_bytes;
}

}  // namespace markeb::report
