#include "report/json.h"

#include <algorithm>

#include "report/formats.h"
#include "report/suggestion.h"
#include "report/text.h"
#include "target/config.h"

namespace markeb::report {
namespace {

// Raised only if a key is removed or changes its meaning.
constexpr int kFormatVersion = 1;

Json OrNull(const std::optional<int64_t>& value) { return value ? Json(*value) : Json(); }
Json IndexOrNull(int index) { return index < 0 ? Json() : Json(index); }
Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json MemoryJson(const target::Memory& memory) {
  Json json;
  json["kind"] = target::NameOf(memory.kind);
  json["bytes_per_cycle"] = memory.bytes_per_cycle;
  json["burst_bytes"] = memory.burst_bytes;
  json["read_latency"] = memory.read_latency;
  json["write_latency"] = memory.write_latency;
  return json;
}

Json SuggestionJson(const Report& report) {
  const std::optional<Suggestion> suggestion = Suggest(report);
  if (!suggestion) return nullptr;
  Json json = {{"text", suggestion->text}, {"options", Json::array()}};
  for (const auto& [key, value] : suggestion->options) json["options"].push_back({{"key", key}, {"value", value}});
  return json;
}

Json TensorJson(const model::Tensor& tensor) {
  Json json;
  json["name"] = tensor.name;
  json["type"] = NameOf(tensor.type);
  json["shape"] = tensor.shape;
  json["size_bytes"] = tensor.ByteSize();
  json["scales"] = tensor.quantization.scales;
  json["zero_points"] = tensor.quantization.zero_points;
  json["region"] = IndexOrNull(tensor.region);
  json["offset"] = tensor.region == model::kNoRegion ? Json() : Json(tensor.offset);
  return json;
}

Json SignatureJson(const model::Signature& signature) {
  const auto entry_json = [](const model::Signature::Entry& entry) {
    Json json;
    json["alias"] = entry.alias.empty() ? Json() : Json(entry.alias);
    json["name"] = entry.tensor.name;
    json["type"] = NameOf(entry.tensor.type);
    json["shape"] = entry.tensor.shape;
    return json;
  };
  Json json;
  json["key"] = signature.key;
  json["subgraph"] = signature.subgraph;
  json["inputs"] = ArrayOf(signature.inputs, entry_json);
  json["outputs"] = ArrayOf(signature.outputs, entry_json);
  return json;
}

Json OperatorJson(const Report& report, const Operator& op) {
  Json json;
  json["subgraph"] = op.subgraph;
  json["index"] = op.index;
  json["kind"] = op.kind;
  json["name"] = op.name;
  json["placement"] = NameOf(op.placement);
  json["reason"] = TextOrNull(op.reason);
  json["cycles"] = op.placement == Placement::kNpu ? Json(op.cycles) : Json();
  json["cpu_cycles"] = op.placement == Placement::kCpu ? Json(op.cpu_cycles) : Json();
  json["bound"] = TextOrNull(report.BoundOf(op));
  return json;
}

Json SegmentJson(const Segment& segment, const model::Stream& stream, const Report& report) {
  const model::RegionBytes regions = stream.own_regions.value_or(report.region_bytes);
  Json json;
  json["subgraph"] = segment.subgraph;
  json["command_bytes"] = segment.payload_bytes;
  json["operations"] = segment.launches.size();
  json["cycles"] = segment.cycles;
  json["baseline_cycles"] = segment.baseline_cycles;
  json["constant_bytes"] = regions[target::kConstantRegion];
  json["arena_bytes"] = regions[target::kArenaRegion];
  json["fast_bytes"] = regions[target::kFastRegion];
  json["persistent_bytes"] = regions[target::kPersistentRegion];
  return json;
}

Json MemoryUseJson(const Report& report) {
  const model::BoardUse use = report.Use();
  Json json;
  json["sram_bytes"] = report.SramBytes();
  json["arena_bytes"] = report.region_bytes[target::kArenaRegion];
  json["bare_arena_bytes"] = report.bare_arena_bytes.value_or(report.region_bytes[target::kArenaRegion]);
  json["unplanned_bytes"] = report.unplanned_bytes;
  json["fast_bytes"] = report.region_bytes[target::kFastRegion];
  json["fast_fallback_bytes"] = report.fast_fallback_bytes;
  json["input_region_bytes"] = report.region_bytes[target::kInputRegion];
  json["output_region_bytes"] = report.region_bytes[target::kOutputRegion];
  json["persistent_bytes"] = report.region_bytes[target::kPersistentRegion];
  json["constant_bytes"] = report.region_bytes[target::kConstantRegion];
  json["command_bytes"] = report.Sum(&Segment::payload_bytes);
  json["file_bytes"] = report.file_bytes;
  json["resident_bytes"] = report.resident ? report.resident->size_bytes : 0;
  json["total_sram_bytes"] = report.target ? Json(use.SramBytes(*report.target)) : Json();
  json["dram_bytes"] = report.target ? Json(use.DramBytes(*report.target)) : Json();
  json["flash_bytes"] = use.flash_bytes;
  return json;
}

Json MicroJson(const Report& report) {
  if (!report.micro_arena) return Json();
  const model::MicroArena& arena = *report.micro_arena;
  Json json;
  json["arena_bytes"] = arena.Total();
  json["tensor_bytes"] = arena.tensor_bytes;
  json["variable_bytes"] = arena.variable_bytes;
  json["runtime_bytes"] = arena.runtime_bytes;
  json["runtime_bytes_64_bit"] = arena.runtime_bytes_64_bit;
  json["operators"] = ArrayOf(report.runtime_operators, [](const model::RuntimeOperator& op) { return op.kind; });
  json["state_copies"] = report.state_copies;
  return json;
}

Json EstimateJson(const Report& report) {
  Json json;
  json["cycles"] = report.Cycles();
  json["baseline_cycles"] = report.Sum(&Segment::baseline_cycles);
  json["seconds"] = report.Seconds(report.Cycles());
  json["cpu_cycles"] = report.CpuCycles();
  json["cpu_seconds"] = report.target ? Json(report.Seconds(report.CpuCycles())) : Json();
  json["total_seconds"] = report.target ? Json(report.TotalSeconds()) : Json();
  return json;
}

Json BandsJson(const Report& report) {
  if (!report.bands) return Json();
  Json json;
  json["input"] = report.bands->input;
  json["rows"] = report.bands->rows;
  json["size_bytes"] = report.bands->size_bytes;
  json["count"] = report.bands->count;
  // The last one finishes the network too, when the camera has no more to give.
  const auto longest =
      std::ranges::max_element(report.segments.begin(), report.segments.end() - 1, {}, &Segment::cycles);
  json["longest_cycles"] = report.LongestSegmentCycles();
  json["longest_seconds"] = report.Seconds(report.LongestSegmentCycles());
  json["longest_before_last_cycles"] = longest->cycles;
  return json;
}

Json StepJson(const schedule::TimelineEntry& step) {
  Json json;
  json["operator"] = IndexOrNull(step.source_op);
  json["placement"] = NameOf(step.on_cpu ? Placement::kCpu : Placement::kNpu);
  json["stripes"] = step.stripes;
  return json;
}

Json BufferJson(const Buffer& buffer) {
  Json json;
  json["name"] = buffer.name;
  json["kind"] = NameOf(buffer.kind);
  json["layout"] = NameOf(buffer.layout);
  json["subgraph"] = buffer.subgraph;
  json["region"] = buffer.region;
  json["offset"] = buffer.offset;
  json["size_bytes"] = buffer.size_bytes;
  json["live_begin"] = buffer.live.begin;
  json["live_end"] = buffer.live.end;
  return json;
}

Json CascadeJson(const schedule::CascadeSummary& cascade) {
  Json json;
  json["begin"] = cascade.time.begin;
  json["end"] = cascade.time.end;
  json["stripe_rows"] = cascade.stripe_rows;
  json["bottom_up"] = cascade.bottom_up;
  json["overlap_bytes"] = cascade.overlap_bytes;
  return json;
}

Json FrontJson(const schedule::FrontPoint& point) {
  Json json;
  json["sram_bytes"] = point.sram_bytes;
  json["cycles"] = point.cycles;
  json["total_sram_bytes"] = point.total_sram_bytes;
  json["flash_bytes"] = point.flash_bytes;
  return json;
}

Json PeakJson(const Report& report) {
  const Plan& plan = *report.plan;
  if (plan.peak_time >= std::ssize(plan.timeline)) return Json();
  Json json;
  json["step"] = plan.peak_time;
  json["operator"] = IndexOrNull(plan.timeline[plan.peak_time].source_op);
  json["buffers"] = report.PeakBuffers();
  return json;
}

Json PlanJson(const Report& report) {
  const Plan& plan = *report.plan;
  Json json;
  json["goal"] = plan.goal;
  json["budget_bytes"] = OrNull(plan.budget_bytes);
  json["flash_budget_bytes"] = OrNull(plan.flash_budget_bytes);
  json["macs"] = plan.macs;
  json["raw_weight_bytes"] = plan.raw_weight_bytes;
  json["encoded_weight_bytes"] = plan.encoded_weight_bytes;
  json["peak"] = PeakJson(report);
  json["front"] = ArrayOf(plan.front, FrontJson);
  json["worthwhile_budget"] = plan.worthwhile_budget ? FrontJson(*plan.worthwhile_budget) : Json();
  json["timeline"] = ArrayOf(plan.timeline, StepJson);
  json["cascades"] = ArrayOf(plan.cascades, CascadeJson);
  json["buffers"] = ArrayOf(plan.buffers, BufferJson);
  return json;
}

Json ReportJson(const Report& report) {
  Json json = StartDocument("report");
  json["name"] = report.name;
  json["identifier"] = Identifier(report.name);
  json["format"] = report.format;
  json["target"] = report.target ? TargetJson(*report.target) : Json();
  json["target_is_assumed"] = report.target_is_assumed;
  json["memory"] = MemoryUseJson(report);
  json["tflite_micro"] = MicroJson(report);
  json["estimate"] = EstimateJson(report);
  for (Placement placement : {Placement::kNpu, Placement::kCpu, Placement::kFolded}) {
    json["operator_counts"][NameOf(placement)] = report.Count(placement);
  }
  json["needs"] = report.needs;
  json["warnings"] = report.warnings;
  json["suggestion"] = SuggestionJson(report);
  json["inputs"] = ArrayOf(report.inputs, TensorJson);
  json["outputs"] = ArrayOf(report.outputs, TensorJson);
  json["bands"] = BandsJson(report);
  json["variables"] = ArrayOf(report.variables, TensorJson);
  json["signatures"] = ArrayOf(report.signatures, SignatureJson);
  json["segments"] = ArrayOf(report.segments, [&](const Segment& segment) {
    return SegmentJson(segment, report.streams[&segment - report.segments.data()], report);
  });
  json["operators"] = ArrayOf(report.operators, [&](const Operator& op) { return OperatorJson(report, op); });
  json["plan"] = report.plan ? PlanJson(report) : Json();
  return json;
}

}  // namespace

Json StartDocument(const char* kind) {
  Json json;
  json["document"] = kind;
  json["version"] = kFormatVersion;
  return json;
}

std::string Dump(const Json& document) { return document.dump(1, ' ', true, Json::error_handler_t::replace) + "\n"; }

Json TargetJson(const target::Target& target) {
  const auto memory_of = [&](int region) { return target::NameOf(target.memories[target.PortOf(region)].kind); };
  Json json;
  json["npu"] = target.npu.name;
  json["system_config"] = target.system_config;
  json["memory_mode"] = target.memory_mode;
  json["clock_hz"] = target.clock_hz;
  json["constant_memory"] = memory_of(target::kConstantRegion);
  json["arena_memory"] = memory_of(target::kArenaRegion);
  json["fast_memory"] = target.HasFastRegion() ? Json(memory_of(target::kFastRegion)) : Json();
  json["arena_cache_size"] = OrNull(target.arena_cache_size);
  json["ports"] = ArrayOf(target.memories, MemoryJson);
  return json;
}

std::string ToJson(const Report& report) { return Dump(ReportJson(report)); }

std::string ToJson(const Linked& linked) {
  const Report& first = *linked.models.front();
  Json json = StartDocument("link");
  json["name"] = linked.name;
  json["identifier"] = Identifier(linked.name);
  json["target"] = TargetJson(*first.target);
  json["runtime"] = first.is_bare ? "bare" : "micro";
  json["memory"] = {{"arena_bytes", linked.use.arena_bytes + (first.is_bare ? 0 : linked.use.own_bytes)},
                    {"lasting_bytes", linked.lasting_bytes},
                    {"fast_bytes", linked.use.fast_bytes},
                    {"total_sram_bytes", linked.use.SramBytes(*first.target)},
                    {"flash_bytes", linked.use.flash_bytes},
                    {"saved_flash_bytes", linked.saved_flash_bytes}};
  json["warnings"] = linked.warnings;
  json["models"] = ArrayOf(linked.models, [](const Report* model) { return ReportJson(*model); });
  return Dump(json);
}

}  // namespace markeb::report
