#include "driver/compile_report.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/strings/str_join.h"
#include "driver/micro_check.h"
#include "driver/needs.h"
#include "emit/micro_operators.h"
#include "report/text.h"

namespace markeb::driver {
namespace {

int NumberOf(const std::vector<int>& numbers, int source_op) { return source_op < 0 ? -1 : numbers[source_op]; }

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

void AddToPlan(const schedule::Summary& summary, int subgraph, const std::vector<int>& numbers, report::Plan& plan) {
  const int64_t start = std::ssize(plan.timeline);
  const auto shifted = [&](Range range) { return Range{range.begin + start, range.end + start}; };

  for (schedule::TimelineEntry entry : summary.timeline) {
    entry.source_op = NumberOf(numbers, entry.source_op);
    plan.timeline.push_back(entry);
  }
  // Slices of one filter that take turns at one address are one buffer to the reader.
  std::map<std::tuple<int64_t, Range, std::string>, size_t> slots;
  for (schedule::BufferSummary buffer : summary.buffers) {
    buffer.name = report::Printable(buffer.name);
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

// For each stream of the file, what its commands serve. A stream that only keeps variables alive has nothing.
std::vector<std::span<const lowering::Origin>> OriginsOf(const std::vector<Stream>& streams,
                                                         const std::vector<LoweredSubgraph>& subgraphs) {
  std::vector<std::span<const lowering::Origin>> origins;
  for (const Stream& stream : streams) {
    const LoweredSubgraph& lowered = subgraphs[stream.subgraph];
    const size_t stage = stream.op - lowered.state_copies.before.size();
    origins.emplace_back();
    if (lowered.executable && stage < lowered.executable->stages.size())
      origins.back() = lowered.executable->stages[stage].origins;
  }
  return origins;
}

std::string WhyNothingRuns(const tflite::Model& source, const report::Report& report) {
  int64_t floats = 0;
  int64_t all = 0;
  for (const tflite::Subgraph& subgraph : source.subgraphs) {
    for (const tflite::Operator& op : subgraph.operators) {
      if (op.outputs.empty() || op.outputs[0] == tflite::kNoTensor) continue;
      const tflite::TensorType type = subgraph.tensors[op.outputs[0]].type;
      floats += type == tflite::TensorType::kFloat32 || type == tflite::TensorType::kFloat16 ? 1 : 0;
      ++all;
    }
  }
  if (2 * floats > all) {
    return "it computes in floating point. Quantise it to int8, activations included, with a representative data set";
  }
  for (const report::Operator& op : report.operators) {
    if (op.placement == report::Placement::kCpu) return "its first operator, " + op.kind + ", cannot: " + op.reason;
  }
  return "it computes nothing";
}

void WarnOfMicrosArena(const report::Report& report, std::vector<std::string>& warnings) {
  const std::optional<int64_t> budget = report.target->arena_cache_size;
  if (!budget || report.target->HasFastRegion() || report.SramBytes() > *budget) return;
  const int64_t total = report.micro_arena.Total();
  if (total <= *budget) return;
  warnings.push_back(safe::StrFormat(
      "the tensors take %d bytes and fit the budget of %d, but TFLite Micro needs an arena of %d with its own data and "
      "its kernels' buffers. If the budget is all that it has, lower the budget by %d",
      report.SramBytes(), *budget, total, total - report.SramBytes()));
}

}  // namespace

OperatorNumbers ListSourceOperators(const tflite::Model& source, const std::vector<LoweredSubgraph>& subgraphs,
                                    report::Report& report) {
  OperatorNumbers numbers(subgraphs.size());
  for (int s = 0; s < std::ssize(subgraphs); ++s) {
    const tflite::Subgraph& subgraph = source.subgraphs[s];
    const int kept = static_cast<int>(subgraph.operators.size());
    const auto at = [&](int i) -> const tflite::Operator& {
      return i < kept ? subgraph.operators[i] : subgraph.folded[i - kept];
    };
    std::vector<std::pair<int, int>> order;
    for (int i = 0; i < kept + std::ssize(subgraph.folded); ++i) order.emplace_back(at(i).source_index, i);
    std::sort(order.begin(), order.end());

    numbers[s].resize(kept);
    for (const auto& [source_index, i] : order) {
      report::Operator op = DescribeOperator(subgraph, s, at(i));
      op.placement = report::Placement::kFolded;
      if (i < kept) {
        numbers[s][i] = static_cast<int>(report.operators.size());
        op.reason = report::Printable(subgraphs[s].cpu_reasons[i]);
        op.placement = op.reason.empty() ? report::Placement::kNpu : report::Placement::kCpu;
      }
      report.operators.push_back(std::move(op));
    }
  }
  return numbers;
}

Status RefuseCpuOperators(const report::Report& report) {
  constexpr int64_t kShown = 5;
  const int64_t count = report.Count(report::Placement::kCpu);
  if (count == 0) return OkStatus();
  std::string message = safe::StrFormat("%d %s on the CPU:", count, count == 1 ? "operator stays" : "operators stay");
  int64_t shown = 0;
  for (const report::Operator& op : report.operators) {
    if (op.placement != report::Placement::kCpu || shown++ >= kShown) continue;
    safe::StrAppendFormat(&message, "\n  operator %d (%s '%s'): %s", op.index, op.kind, op.name, op.reason);
  }
  if (count > kShown) safe::StrAppendFormat(&message, "\n  and %d more", count - kShown);
  return Unsupported("%s", message);
}

Status ReportOnProgram(const std::vector<LoweredSubgraph>& subgraphs, const OperatorNumbers& numbers,
                       const Context& context, Program& program) {
  report::Report& report = program.report;
  DescribeMemory(program.model, Origin::kAssembled, program.streams, report);
  if (program.options.no_interpreter) report.needs = DriverNeeds(program.streams);
  for (const LoweredSubgraph& lowered : subgraphs)
    report.state_copies += std::ssize(lowered.state_copies.before) + std::ssize(lowered.state_copies.after);

  report::Plan& plan = report.plan.emplace();
  plan.goal = program.options.schedule.goal == schedule::Goal::kSize ? "Size" : "Performance";
  plan.budget_bytes = program.options.schedule.budget_bytes;
  for (int s = 0; s < std::ssize(subgraphs); ++s) {
    if (!subgraphs[s].executable) continue;
    const schedule::Summary& summary = subgraphs[s].executable->summary;
    if (plan.timeline.empty()) {
      plan.front = summary.front;
      plan.peak_time = PeakTime(summary, report.SramRegion());
    }
    AddToPlan(summary, s, numbers[s], plan);
    report.region_bytes[target::kFastRegion] = std::max(report.region_bytes[target::kFastRegion], summary.fast_bytes);
  }

  const auto origins = OriginsOf(program.streams, subgraphs);
  const auto operator_at = [&](size_t stream, int64_t offset) {
    const auto after = std::upper_bound(origins[stream].begin(), origins[stream].end(), offset,
                                        [](int64_t at, const lowering::Origin& origin) { return at < origin.offset; });
    return after == origins[stream].begin() ? -1
                                            : NumberOf(numbers[program.streams[stream].subgraph], after[-1].source_op);
  };
  MARKEB_RETURN_IF_ERROR(EstimateStreams(program.streams, operator_at, context, report));
  report.file_bytes = program.source_format == Format::kTflite
                          ? std::ssize(program.file)
                          : report.region_bytes[target::kConstantRegion] + report.Sum(&report::Segment::payload_bytes);
  return OkStatus();
}

std::vector<std::string> ClosingWarnings(const Model& source, const Program& program) {
  const report::Report& report = program.report;
  std::vector<std::string> warnings;
  if (program.streams.empty()) {
    warnings.push_back("NOTHING in this model runs on the NPU: " + WhyNothingRuns(source.tflite, report));
  }
  if (program.source_format != Format::kTflite || program.options.no_interpreter) return warnings;
  std::vector<std::string> missing;
  for (const report::RuntimeOperator& op : report.runtime_operators) {
    if (emit::ResolverMethod(op).empty()) missing.push_back(op.kind);
  }
  if (!missing.empty()) {
    warnings.push_back("TFLite Micro has no kernel for " + absl::StrJoin(missing, ", ") +
                       ", so the firmware must bring its own");
  }
  for (std::string& refusal : MicroRefusals(program.model)) warnings.push_back(std::move(refusal));
  WarnOfMicrosArena(report, warnings);
  // The other needs follow from options whose help names them.
  const bool plans_variables = std::count(report.needs.begin(), report.needs.end(), kNeedsPlannedVariables) > 0;
  if (!MicroPassesRegions(program.model, program.streams)) {
    warnings.push_back("the .tflite file needs " + report.needs.front());
  } else if (plans_variables && !program.options.state_in_arena) {
    warnings.push_back(safe::StrFormat(
        "as with Vela, the .tflite file needs %s. For those, add --ignore-ops UNIDIRECTIONAL_SEQUENCE_LSTM",
        kNeedsPlannedVariables));
  }
  return warnings;
}

}  // namespace markeb::driver
