#include "report/build.h"

#include <algorithm>
#include <functional>

#include "isa/disassembler.h"
#include "report/plan.h"
#include "support/text.h"

namespace markeb::report {
namespace {

Operator DescribeOperator(const model::Subgraph& subgraph, int subgraph_index, const model::Operator& op) {
  Operator result = {.subgraph = subgraph_index,
                     .index = op.index,
                     .kind = Printable(op.kind),
                     .kernel = op.window,
                     .cpu_cycles = op.cpu_cycles};
  if (op.outputs.empty()) return result;
  result.name = Printable(subgraph.tensors[op.outputs[0]].name);
  result.output_shape = subgraph.tensors[op.outputs[0]].shape;
  return result;
}

// Adds a segment for each stream, and shares its cycles among report.operators. `operator_at` takes the number of a
// stream and an offset in it, and gives an index into those or -1.
Status EstimateStreams(const std::function<int(size_t, int64_t)>& operator_at, const Context& context, Report& report) {
  const std::vector<model::Stream>& streams = report.streams;
  constexpr int kBoundCount = static_cast<int>(sim::Bound::kCommands) + 1;
  std::vector<std::array<int64_t, kBoundCount>> cycles_by_bound(report.operators.size());
  for (size_t i = 0; i < streams.size(); ++i) {
    MARKEB_RETURN_IF_ERROR(
        context.Progress("estimating cycles", static_cast<double>(i) / static_cast<double>(streams.size())));
    const StatusOr<sim::Estimates> estimates = sim::EstimateStream(*report.target, streams[i].payload.stream);
    if (!estimates.ok()) return WithContext(estimates.status(), "stream %d", i);
    const sim::StreamEstimate& estimate = estimates->calibrated;
    Segment segment = {.subgraph = streams[i].subgraph,
                       .payload_bytes = std::ssize(streams[i].bytes),
                       .cycles = estimate.cycles,
                       .baseline_cycles = estimates->nominal_cycles,
                       .compute_cycles = estimate.compute_cycles,
                       .ports = estimate.ports};
    for (const sim::OperationEstimate& operation : estimate.operations) {
      const int op = operator_at(i, operation.offset);
      segment.launches.push_back({operation.offset, op});
      if (op < 0) continue;
      report.operators[op].cycles += operation.cycles;
      cycles_by_bound[op][static_cast<int>(operation.bound)] += operation.cycles;
    }
    report.segments.push_back(std::move(segment));
  }
  for (size_t op = 0; op < report.operators.size(); ++op) {
    const auto& cycles = cycles_by_bound[op];
    const auto* most = std::max_element(cycles.data(), cycles.data() + kBoundCount);
    if (*most > 0) report.operators[op].bound = static_cast<sim::Bound>(most - cycles.data());
  }
  return OkStatus();
}

}  // namespace

OperatorList::OperatorList(const model::Source& source) {
  for (int s = 0; s < std::ssize(source.subgraphs); ++s) {
    const model::Subgraph& subgraph = source.subgraphs[s].source;
    const int kept = static_cast<int>(subgraph.operators.size());
    const auto at = [&](int i) -> const model::Operator& {
      return i < kept ? subgraph.operators[i] : subgraph.folded[i - kept];
    };
    std::vector<std::pair<int, int>> order;
    for (int i = 0; i < kept + std::ssize(subgraph.folded); ++i) order.emplace_back(at(i).index, i);
    std::sort(order.begin(), order.end());

    numbers.emplace_back(kept);
    for (const auto& [place, i] : order) {
      Operator op = DescribeOperator(subgraph, s, at(i));
      op.placement = Placement::kFolded;
      if (i < kept) {
        numbers[s][i] = static_cast<int>(operators.size());
        op.reason = Printable(source.subgraphs[s].cpu_reasons[i]);
        op.placement = op.reason.empty() ? Placement::kNpu : Placement::kCpu;
      }
      operators.push_back(std::move(op));
    }
  }
}

Status RefuseCpuOperators(const std::vector<Operator>& operators) {
  constexpr int64_t kShown = 5;
  const int64_t count = std::ranges::count(operators, Placement::kCpu, &Operator::placement);
  if (count == 0) return OkStatus();
  std::string message = safe::StrFormat("%d %s on the CPU:", count, count == 1 ? "operator stays" : "operators stay");
  int64_t shown = 0;
  for (const Operator& op : operators) {
    if (op.placement != Placement::kCpu || shown++ >= kShown) continue;
    safe::StrAppendFormat(&message, "\n  operator %d (%s '%s'): %s", op.index, op.kind, op.name, op.reason);
  }
  if (count > kShown) safe::StrAppendFormat(&message, "\n  and %d more", count - kShown);
  return Unsupported("%s", message);
}

std::string WhyNothingRuns(const model::Source& source, const Report& report) {
  int64_t floats = 0;
  int64_t all = 0;
  for (const model::ImportedSubgraph& imported : source.subgraphs) {
    for (const model::Operator& op : imported.source.operators) {
      if (op.outputs.empty()) continue;
      const TensorType type = imported.source.tensors[op.outputs[0]].type;
      floats += type == TensorType::kFloat32 || type == TensorType::kFloat16 ? 1 : 0;
      ++all;
    }
  }
  if (2 * floats > all) {
    return "it computes in floating point. Quantise it to int8, activations included, with a representative data set";
  }
  for (const Operator& op : report.operators) {
    if (op.placement == Placement::kCpu) return "its first operator, " + op.kind + ", cannot: " + op.reason;
  }
  return "it computes nothing";
}

Status DescribeCompile(const model::Source& source, std::span<const Planned> subgraphs, const Context& context,
                       Report& report) {
  OperatorList list(source);
  report.operators = std::move(list.operators);
  for (int s = 0; s < std::ssize(subgraphs); ++s) {
    if (subgraphs[s].summary == nullptr) continue;
    AddToPlan(*subgraphs[s].summary, s, list.numbers[s], report.SramRegion(), *report.plan);
    // A file cannot tell a few bytes of it from none.
    int64_t& fast_bytes = report.region_bytes[target::kFastRegion];
    fast_bytes = std::max(fast_bytes, subgraphs[s].summary->fast_bytes);
  }

  // A format may add streams of its own at a subgraph's end. They serve no operator.
  std::vector<std::span<const model::Origin>> origins;
  std::vector<size_t> streams_seen(subgraphs.size());
  for (const model::Stream& stream : report.streams) {
    const auto& known = subgraphs[stream.subgraph].origins;
    const size_t number = streams_seen[stream.subgraph]++;
    origins.push_back(number < known.size() ? known[number] : std::span<const model::Origin>());
  }
  const auto operator_at = [&](size_t stream, int64_t offset) {
    const int op = model::SourceOperatorAt(origins[stream], offset);
    return op < 0 ? -1 : list.numbers[report.streams[stream].subgraph][op];
  };
  return EstimateStreams(operator_at, context, report);
}

Status DescribeFile(const model::Model& model, const Context& context, Report& report) {
  const std::vector<model::Subgraph> subgraphs = model.Outline();
  std::vector<int> stream_operators;
  for (int s = 0; s < std::ssize(subgraphs); ++s) {
    for (const model::Operator& op : subgraphs[s].operators) {
      if (op.is_stream) stream_operators.push_back(static_cast<int>(report.operators.size()));
      report.operators.push_back(DescribeOperator(subgraphs[s], s, op));
      if (!op.is_stream) report.operators.back().placement = Placement::kCpu;
    }
  }
  return EstimateStreams([&](size_t stream, int64_t) { return stream_operators[stream]; }, context, report);
}

std::string Disassembly(const std::vector<model::Stream>& streams) {
  std::string text;
  for (size_t i = 0; i < streams.size(); ++i) {
    const isa::Payload& payload = streams[i].payload;
    safe::StrAppendFormat(&text, "# Stream %d: %s, %d bytes, operator %d of subgraph %d\n", i, payload.npu->name,
                          payload.stream.size(), streams[i].op, streams[i].subgraph);
    text += isa::Disassemble(*payload.npu, payload.stream);
  }
  return text;
}

}  // namespace markeb::report
