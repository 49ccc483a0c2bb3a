#include "report/build.h"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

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
  struct Row {
    Operator op;
    std::vector<std::pair<int, int>> members;  // The subgraph and the number of each that is not folded.
  };
  std::map<std::pair<int, int>, Row> rows;
  const auto row_of = [&](int s, const model::Operator& op) -> Row& {
    const auto [entry, is_new] = rows.try_emplace({op.original ? op.original->subgraph : s, op.index});
    if (!is_new) return entry->second;
    Operator& shown = entry->second.op = DescribeOperator(source.subgraphs[s].source, entry->first.first, op);
    shown.placement = Placement::kFolded;
    shown.cpu_cycles = 0;
    if (op.original)
      std::tie(shown.kind, shown.name) = std::pair(Printable(op.original->kind), Printable(op.original->name));
    return entry->second;
  };
  for (int s = 0; s < std::ssize(source.subgraphs); ++s) {
    const model::ImportedSubgraph& imported = source.subgraphs[s];
    numbers.emplace_back(imported.source.operators.size());
    for (int i = 0; i < std::ssize(imported.source.operators); ++i) {
      Row& row = row_of(s, imported.source.operators[i]);
      row.members.emplace_back(s, i);
      if (row.op.reason.empty()) row.op.reason = Printable(imported.cpu_reasons[i]);
      row.op.placement = row.op.reason.empty() ? Placement::kNpu : Placement::kCpu;
      if (!imported.cpu_reasons[i].empty()) row.op.cpu_cycles += imported.source.operators[i].cpu_cycles;
    }
    for (const model::Operator& op : imported.source.folded) row_of(s, op);
  }
  for (auto& [place, row] : rows) {
    for (const auto& [s, i] : row.members) numbers[s][i] = static_cast<int>(operators.size());
    operators.push_back(std::move(row.op));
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
  if (!source.float_advice.empty()) return source.float_advice;
  const Operator* dearest = nullptr;
  for (const Operator& op : report.operators) {
    if (op.placement == Placement::kCpu && (dearest == nullptr || op.cpu_cycles > dearest->cpu_cycles)) dearest = &op;
  }
  if (dearest != nullptr) return "its slowest operator, " + dearest->kind + ", cannot: " + dearest->reason;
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

  // The value that weights lead to may be that of a later operator, which was fused into theirs.
  for (Buffer& buffer : report.plan->buffers) {
    if (buffer.source_op >= 0) buffer.name = report.operators[list.numbers[buffer.subgraph][buffer.source_op]].name;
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
