#include "driver/inspect.h"

#include <algorithm>
#include <map>
#include <set>

#include "driver/needs.h"
#include "isa/disassembler.h"
#include "isa/registers.h"
#include "report/formats.h"
#include "report/text.h"
#include "sim/estimator.h"
#include "support/math.h"

namespace markeb::driver {
namespace {

bool WritesFastRegion(ByteSpan stream) {
  int64_t offset = 0;
  while (const std::optional<isa::Command> command = isa::ReadCommand(stream, offset)) {
    const bool sets_region = command->code == isa::kOfm.region || command->code == isa::kDmaDstRegion;
    if (sets_region && command->parameter == target::kFastRegion) return true;
    offset += command->size_bytes();
  }
  return false;
}

// Gives the interface its places in the streams' own regions, and those regions their sizes. Returns the model with a
// plan of the arena alone.
tflite::Model DescribeSeparateRegions(const tflite::Model& model, const std::vector<Stream>& streams,
                                      report::Report& report) {
  tflite::Model in_arena = model;
  for (const Stream& stream : streams) {
    const tflite::Subgraph& subgraph = model.subgraphs[stream.subgraph];
    std::vector<tflite::Tensor>& tensors = in_arena.subgraphs[stream.subgraph].tensors;
    tensors[stream.view.scratch].arena_offset = 0;
    for (const int region : {target::kInputRegion, target::kOutputRegion}) {
      const bool is_input = region == target::kInputRegion;
      const std::vector<int>& interface = is_input ? subgraph.inputs : subgraph.outputs;
      for (const auto& [tensor, offset] :
           PlacesInRegion(subgraph, is_input ? stream.view.inputs : stream.view.outputs)) {
        tensors[tensor].arena_offset = tflite::kUnplanned;
        report.region_bytes[region] = std::max(report.region_bytes[region], offset + tensors[tensor].ByteSize());
        for (size_t i = 0; stream.subgraph == 0 && i < interface.size(); ++i) {
          report::Tensor& described = (is_input ? report.inputs : report.outputs)[i];
          if (interface[i] == tensor) std::tie(described.region, described.offset) = std::pair(region, offset);
        }
      }
    }
  }
  for (std::vector<report::Tensor>* tensors : {&report.inputs, &report.outputs}) {
    for (report::Tensor& tensor : *tensors) {
      if (tensor.region == target::kArenaRegion) tensor.region = report::kNoRegion;
    }
  }
  return in_arena;
}

// The variables that streams update in place: at planned offsets, or by their own bases.
void DescribeVariables(const tflite::Model& model, const std::vector<Stream>& streams, report::Report& report) {
  std::map<TensorKey, int> regions;
  for (const Stream& stream : streams) {
    for (int slot = 0; slot < std::ssize(stream.view.inputs); ++slot) {
      const int input = stream.view.inputs[slot];
      if (model.subgraphs[stream.subgraph].tensors[input].is_variable)
        regions.emplace(TensorKey{stream.subgraph, input}, target::kFirstTensorRegion + slot);
    }
  }
  for (const auto& [key, region] : regions) {
    report::Tensor& variable =
        report.variables.emplace_back(DescribeTensor(model.subgraphs[key.first].tensors[key.second]));
    if (variable.region != report::kNoRegion) continue;
    variable.region = region;
    report.state_bytes += variable.size_bytes;
  }
}

void MeasureInterfaceRegions(report::Report& report) {
  for (const std::vector<report::Tensor>* tensors : {&report.inputs, &report.outputs}) {
    for (const report::Tensor& tensor : *tensors) {
      if (tensor.region < target::kInputRegion) continue;
      report.region_bytes[tensor.region] =
          std::max(report.region_bytes[tensor.region], tensor.offset + tensor.size_bytes);
    }
  }
}

// A file does not say which memory mode it was compiled for, but whether it has a fast region rules some out.
StatusOr<target::ResolvedTarget> GuessTarget(Options options, const target::Npu& npu, bool has_fast_region) {
  const bool is_unnamed = options.memory_mode.empty() && options.files.empty();
  // Asked for by name, the default draws no warning, which is for a compile.
  if (is_unnamed) options.memory_mode = "internal-default";
  MARKEB_ASSIGN_OR_RETURN(target::ResolvedTarget resolved, ResolveTarget(options, &npu));
  if (resolved.target.HasFastRegion() == has_fast_region) return resolved;
  if (is_unnamed) {
    options.memory_mode = has_fast_region ? "Dedicated_Sram" : "Shared_Sram";
    if (StatusOr<target::ResolvedTarget> other = ResolveTarget(options, &npu); other.ok()) return other;
  }
  if (has_fast_region) {
    resolved.warnings.push_back("the file uses dedicated SRAM, which the memory mode " + resolved.target.memory_mode +
                                " lacks, so the estimate is for the wrong memory");
  }
  return resolved;
}

StatusOr<report::Report> DescribeFile(const Model& model, const std::vector<Stream>& streams, const Options& options,
                                      const Context& context) {
  report::Report report = {.name = report::Printable(options.name), .format = NameOf(model.format)};
  report.file_bytes = std::ssize(model.file);
  report.warnings = model.tflite.warnings;
  if (model.format == Format::kRaw) {
    report.inputs = model.inputs;
    report.outputs = model.outputs;
  }
  DescribeMemory(model.tflite, Origin::kRead, streams, report);

  std::vector<int> npu_operators;
  for (int s = 0; s < std::ssize(model.tflite.subgraphs); ++s) {
    const tflite::Subgraph& subgraph = model.tflite.subgraphs[s];
    for (const tflite::Operator& op : subgraph.operators) {
      if (tflite::IsNpuOperator(op)) npu_operators.push_back(static_cast<int>(report.operators.size()));
      report.operators.push_back(DescribeOperator(subgraph, s, op));
      if (!tflite::IsNpuOperator(op)) report.operators.back().placement = report::Placement::kCpu;
    }
  }
  if (!streams.empty()) {
    const target::Npu& npu = *streams.front().payload.npu;
    for (const Stream& stream : streams) {
      if (stream.payload.npu == &npu) continue;
      return InvalidModel("the file has streams for both %s and %s", npu.name, stream.payload.npu->name);
    }
    MARKEB_ASSIGN_OR_RETURN(const target::ResolvedTarget resolved,
                            GuessTarget(options, npu, report.region_bytes[target::kFastRegion] > 0));
    report.target = resolved.target;
    report.warnings.insert(report.warnings.end(), resolved.warnings.begin(), resolved.warnings.end());
    const auto operator_at = [&](size_t stream, int64_t) { return npu_operators[stream]; };
    MARKEB_RETURN_IF_ERROR(EstimateStreams(streams, operator_at, context, report));
  }
  for (std::string& warning : report.warnings) {
    warning = report::Printable(warning);
    context.Log(Severity::kWarning, warning);
  }
  return report;
}

}  // namespace

StatusOr<std::vector<Stream>> FindStreams(const tflite::Model& model) {
  std::vector<Stream> streams;
  // Operators may share one payload, so a small file could otherwise ask for any amount of work.
  int64_t total_bytes = 0;
  for (int s = 0; s < std::ssize(model.subgraphs); ++s) {
    const tflite::Subgraph& subgraph = model.subgraphs[s];
    for (int i = 0; i < std::ssize(subgraph.operators); ++i) {
      const tflite::Operator& op = subgraph.operators[i];
      if (!tflite::IsNpuOperator(op)) continue;
      MARKEB_ASSIGN_OR_RETURN(tflite::NpuOperatorView view, tflite::ViewNpuOperator(subgraph, op));
      const StatusOr<isa::Payload> payload = isa::ParsePayload(view.payload);
      if (!payload.ok()) return Prefixed(payload.status(), tflite::Describe(subgraph, op));
      total_bytes += std::ssize(view.payload);
      if (total_bytes > 4 * isa::kMaxStreamBytes) return LimitExceeded("the limit for all command streams is 64 MiB");
      streams.push_back({s, i, std::move(view), *payload, payload->options.separate_io_regions});
    }
  }
  return streams;
}

// Without a fast region, compilers repeat the arena's tensor, or add an unused one of its size or of the least size.
int64_t FastBytes(const tflite::Subgraph& subgraph, const Stream& stream) {
  const tflite::NpuOperatorView& view = stream.view;
  if (view.fast_scratch == view.scratch) return 0;
  if (FastScratchHasRoom(subgraph, stream)) return view.fast_scratch_bytes;
  const bool stands_in = view.fast_scratch_bytes <= target::kAlignment ||
                         (view.fast_scratch_bytes == view.scratch_bytes && !WritesFastRegion(stream.payload.stream));
  return stands_in ? 0 : view.fast_scratch_bytes;
}

bool FastScratchHasRoom(const tflite::Subgraph& subgraph, const Stream& stream) {
  const auto bytes = [&](int tensor) {
    return Range{subgraph.tensors[tensor].arena_offset,
                 subgraph.tensors[tensor].arena_offset + subgraph.tensors[tensor].ByteSize()};
  };
  return !bytes(stream.view.fast_scratch).Meets(bytes(stream.view.scratch));
}

std::string Disassembly(const std::vector<Stream>& streams) {
  std::string text;
  for (size_t i = 0; i < streams.size(); ++i) {
    const isa::Payload& payload = streams[i].payload;
    safe::StrAppendFormat(&text, "# Stream %d: %s, %d bytes, operator %d of subgraph %d\n", i, payload.npu->name,
                          payload.stream.size(), streams[i].op, streams[i].subgraph);
    text += isa::Disassemble(*payload.npu, payload.stream);
  }
  return text;
}

void DescribeMemory(const tflite::Model& model, Origin origin, const std::vector<Stream>& streams,
                    report::Report& report) {
  const tflite::Subgraph& main = model.subgraphs.front();
  std::optional<tflite::Model> without_regions;
  if (report.format == NameOf(Format::kRaw)) {
    MeasureInterfaceRegions(report);
  } else {
    report.inputs = DescribeTensors(main, main.inputs);
    report.outputs = DescribeTensors(main, main.outputs);
    if (!streams.empty() && streams[0].has_separate_regions)
      without_regions = DescribeSeparateRegions(model, streams, report);
  }
  if (report.format == NameOf(Format::kTflite)) {
    report.needs = RuntimeNeeds(model, origin, streams);
    report.signatures = DescribeSignatures(model);
  }

  std::set<const uint8_t*> constants;
  std::set<TensorKey> fast_tensors;
  for (const Stream& stream : streams) {
    if (constants.insert(stream.view.constants.data()).second) {
      report.region_bytes[target::kConstantRegion] += std::ssize(stream.view.constants);
    }
    const tflite::Subgraph& subgraph = model.subgraphs[stream.subgraph];
    const int64_t fast_bytes = FastBytes(subgraph, stream);
    report.region_bytes[target::kFastRegion] = std::max(report.region_bytes[target::kFastRegion], fast_bytes);
    if (report.format == NameOf(Format::kTflite) && FastScratchHasRoom(subgraph, stream))
      report.fast_fallback_bytes = std::max(report.fast_fallback_bytes, fast_bytes);
    if (stream.view.fast_scratch != stream.view.scratch)
      fast_tensors.insert({stream.subgraph, stream.view.fast_scratch});
  }
  DescribeVariables(model, streams, report);
  const ArenaUse use = MeasureArena(without_regions ? *without_regions : model, fast_tensors);
  report.region_bytes[target::kArenaRegion] = use.planned_bytes;
  report.unplanned_bytes = use.unplanned_bytes + report.state_bytes;
  report.micro_arena = EstimateMicroArena(model, origin);

  const auto by_kind = [](const report::RuntimeOperator& a, const report::RuntimeOperator& b) {
    return a.kind != b.kind ? a.kind < b.kind : a.custom < b.custom;
  };
  std::set<report::RuntimeOperator, decltype(by_kind)> kinds(by_kind);
  for (const tflite::Subgraph& subgraph : model.subgraphs) {
    for (const tflite::Operator& op : subgraph.operators)
      kinds.insert({report::Printable(op.Name()), op.code == tflite::Builtin::kCustom});
  }
  report.runtime_operators.assign(kinds.begin(), kinds.end());
}

report::Operator DescribeOperator(const tflite::Subgraph& subgraph, int subgraph_index, const tflite::Operator& op) {
  report::Operator result = {.subgraph = subgraph_index,
                             .index = std::max(op.source_index, 0),
                             .kind = report::Printable(op.Name()),
                             .kernel = {op.options.filter_h, op.options.filter_w, 1}};
  if (!op.outputs.empty() && op.outputs[0] != tflite::kNoTensor) {
    result.name = report::Printable(subgraph.tensors[op.outputs[0]].name);
    result.output_shape = subgraph.tensors[op.outputs[0]].shape;
  }
  const bool has_filter = op.code == tflite::Builtin::kConv2d || op.code == tflite::Builtin::kDepthwiseConv2d ||
                          op.code == tflite::Builtin::kTransposeConv;
  if (has_filter && op.input(1) != tflite::kNoTensor && subgraph.tensors[op.input(1)].rank() == 4) {
    const tflite::Shape& filter = subgraph.tensors[op.input(1)].shape;
    result.kernel = {filter[1], filter[2], 1};
  }
  return result;
}

Status EstimateStreams(const std::vector<Stream>& streams, const std::function<int(size_t, int64_t)>& operator_at,
                       const Context& context, report::Report& report) {
  constexpr int kBoundCount = static_cast<int>(sim::Bound::kCommands) + 1;
  std::vector<std::array<int64_t, kBoundCount>> cycles_by_bound(report.operators.size());
  for (size_t i = 0; i < streams.size(); ++i) {
    MARKEB_RETURN_IF_ERROR(
        context.Progress("estimating cycles", static_cast<double>(i) / static_cast<double>(streams.size())));
    const StatusOr<sim::Estimates> estimates = sim::EstimateStream(*report.target, streams[i].payload.stream);
    if (!estimates.ok()) return WithContext(estimates.status(), "stream %d", i);
    const sim::StreamEstimate& estimate = estimates->calibrated;
    report::Segment segment = {.subgraph = streams[i].subgraph,
                               .payload_bytes = std::ssize(streams[i].view.payload),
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

StatusOr<std::string> Inspect(const Model& model, const Options& options, const std::string& topic,
                              const Context& context) {
  if (topic != "report.json" && topic != "commands.txt") {
    return InvalidArgument("the topic '%s' is not report.json or commands.txt", topic);
  }
  MARKEB_ASSIGN_OR_RETURN(const std::vector<Stream> streams, FindStreams(model.tflite));
  if (topic == "commands.txt") return Disassembly(streams);
  MARKEB_ASSIGN_OR_RETURN(const report::Report report, DescribeFile(model, streams, options, context));
  return report::ToJson(report);
}

}  // namespace markeb::driver
