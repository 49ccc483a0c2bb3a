#include "driver/run_npu.h"

#include <algorithm>
#include <utility>

#include "isa/payload.h"
#include "sim/hazards.h"
#include "support/math.h"
#include "tflite/compiled.h"
#include "tflite/reader.h"

namespace markeb::driver {

// One operator, and where the stream finds each of its tensors.
struct NpuRunner::Job {
  struct Binding {
    TensorRef ref;
    sim::Span span;
    bool is_output = false;
  };

  tflite::NpuOperatorView view;
  isa::Payload payload;
  ArenaRange scratch;
  std::vector<Binding> bindings;
  sim::Regions regions;
  std::array<Bytes, target::kRegionCount> separate;  // Regions 3 and 4.
};

void NpuRunner::Report(const sim::Findings& findings, bool from_data, std::vector<Hazard>& hazards) const {
  for (const sim::Finding& finding : findings.hazards) hazards.push_back({finding.ToString(), from_data});
  if (!strict_) return;
  for (const sim::Finding& finding : findings.cautions) hazards.push_back({finding.ToString(), from_data});
}

Status NpuRunner::Bind(int subgraph, std::span<const int> tensors, int region, Job& job) {
  int64_t end = 0;
  for (int index : tensors) {
    const TensorRef ref{subgraph, index};
    const tflite::Tensor& tensor = memory_.tensor(ref);
    sim::Span span{target::kArenaRegion, tensor.arena_offset - job.scratch.begin, tensor.ByteSize()};
    if (job.payload.options.separate_io_regions && !tensor.is_variable) {
      // Several tensors lie where the plan says, or else end to end.
      const bool is_planned = tensors.size() > 1 && tensor.arena_offset != tflite::kUnplanned;
      span = {region, is_planned ? tensor.arena_offset : RoundUp(end, target::kAlignment), span.size_bytes};
      end = std::max(end, span.offset + span.size_bytes);
    } else if (tensor.is_constant) {
      continue;  // The stream has its own copy.
    } else if (memory_.RangeOf(ref).end == 0 || span.offset < 0 || memory_.RangeOf(ref).end > job.scratch.end) {
      return InvalidModel("the memory plan does not put tensor '%s' inside its scratch memory", tensor.name);
    }
    job.bindings.push_back({ref, span, region == target::kOutputRegion});
  }
  if (end > 2 * tflite::kMaxTensorBytes) return InvalidModel("its tensors take %d bytes of region %d", end, region);
  job.separate[region].resize(RoundUp(end, target::kAlignment));
  sim::FillWithNoise(job.separate[region], ++seed_);
  job.regions.writable[region] = job.separate[region];
  return OkStatus();
}

void NpuRunner::Scramble(std::span<const Frame> stack, const Job& job) {
  std::vector<ArenaRange> live = {{job.scratch.end, job.scratch.end}};
  for (TensorRef ref : memory_.LiveTensors(stack, /*after=*/false)) live.push_back(memory_.RangeOf(ref));
  std::sort(live.begin(), live.end());
  int64_t position = job.scratch.begin;
  for (const ArenaRange& range : live) {
    const int64_t gap_end = std::min(range.begin, job.scratch.end);
    if (position < gap_end) sim::FillWithNoise(memory_.arena().subspan(position, gap_end - position), ++seed_);
    position = std::max(position, range.end);
  }
  sim::FillWithNoise(fast_scratch_, ++seed_);
}

Status NpuRunner::Check(std::span<const Frame> stack, const Job& job, std::vector<Hazard>& hazards,
                        const Context& context) {
  const Frame& frame = stack.back();
  sim::Environment environment;
  environment.region_bytes[target::kConstantRegion] = std::ssize(job.regions.constants);
  for (int region = target::kArenaRegion; region < target::kRegionCount; ++region) {
    environment.region_bytes[region] = std::ssize(job.regions.writable[region]);
    // What an earlier operator left behind may be used, unless the rules are strict.
    if (!strict_ && checked_.size() > 1 && region <= target::kFastRegion)
      environment.inputs.push_back({region, 0, environment.region_bytes[region]});
  }
  for (const Job::Binding& binding : job.bindings) {
    if (!binding.is_output) environment.inputs.push_back(binding.span);
    if (binding.is_output && memory_.IsFinished(binding.ref, frame.step, strict_))
      environment.outputs.push_back(binding.span);
    const int64_t address = binding.span.offset + (binding.span.region == target::kArenaRegion ? job.scratch.begin : 0);
    // The run-time hands the driver eight base addresses: three regions, then the first tensors.
    if (&binding - job.bindings.data() < 5 && address % target::kAlignment != 0) {
      hazards.push_back(
          {safe::StrFormat("tensor '%s' is at offset %d; the driver refuses an address that is no multiple of 16",
                           memory_.tensor(binding.ref).name, address)});
    }
  }
  if (job.scratch.begin % target::kAlignment != 0)
    hazards.push_back({"its scratch memory does not start at a multiple of 16"});
  for (TensorRef ref : strict_ ? memory_.LiveTensors(stack, /*after=*/true) : std::vector<TensorRef>()) {
    const int64_t begin = std::max(memory_.RangeOf(ref).begin, job.scratch.begin);
    const int64_t end = std::min(memory_.RangeOf(ref).end, job.scratch.end);
    const bool is_rewritten = ref.subgraph == frame.subgraph && memory_.LastWriter(ref) >= frame.step;
    if (begin < end && !is_rewritten)
      environment.preserved.push_back({target::kArenaRegion, begin - job.scratch.begin, end - begin});
  }
  MARKEB_ASSIGN_OR_RETURN(const sim::Findings findings,
                          sim::CheckHazards(*job.payload.npu, job.payload.stream, environment, context));
  Report(findings, /*from_data=*/false, hazards);
  return OkStatus();
}

Status NpuRunner::Run(std::span<const Frame> stack, std::vector<Hazard>& hazards, const Context& context) {
  const Frame& frame = stack.back();
  const tflite::Subgraph& subgraph = model_.subgraphs[frame.subgraph];
  Job job;
  MARKEB_ASSIGN_OR_RETURN(job.view, tflite::ViewNpuOperator(subgraph, subgraph.operators[frame.step]));
  MARKEB_ASSIGN_OR_RETURN(job.payload, isa::ParsePayload(job.view.payload));
  job.scratch = memory_.RangeOf({frame.subgraph, job.view.scratch});
  job.regions.constants = job.view.constants;
  job.regions.writable[target::kArenaRegion] = memory_.Write({frame.subgraph, job.view.scratch});
  if (const size_t size = fast_scratch_.size(); std::cmp_less(size, job.view.fast_scratch_bytes)) {
    fast_scratch_.resize(job.view.fast_scratch_bytes);
    sim::FillWithNoise(std::span(fast_scratch_).subspan(size), ++seed_);
  }
  job.regions.writable[target::kFastRegion] = std::span(fast_scratch_).first(job.view.fast_scratch_bytes);
  MARKEB_RETURN_IF_ERROR(Bind(frame.subgraph, job.view.inputs, target::kInputRegion, job));
  MARKEB_RETURN_IF_ERROR(Bind(frame.subgraph, job.view.outputs, target::kOutputRegion, job));

  const bool is_first = checked_.emplace(frame.subgraph, frame.step).second;
  if (is_first) MARKEB_RETURN_IF_ERROR(Check(stack, job, hazards, context));
  if (strict_) Scramble(stack, job);
  for (const Job::Binding& binding : job.bindings) {
    if (binding.span.region != target::kInputRegion) continue;
    const ByteSpan data = memory_.Read(binding.ref);
    std::copy(data.begin(), data.end(), job.separate[target::kInputRegion].begin() + binding.span.offset);
  }
  MARKEB_ASSIGN_OR_RETURN(const sim::Findings findings, simulator_.Run(*job.payload.npu, job.payload.stream,
                                                                       job.regions, {.seed = ++seed_}, context));
  Report(findings, /*from_data=*/true, hazards);
  for (const Job::Binding& binding : job.bindings) {
    if (binding.span.region != target::kOutputRegion) continue;
    std::copy_n(job.separate[target::kOutputRegion].begin() + binding.span.offset, binding.span.size_bytes,
                memory_.Write(binding.ref).begin());
  }
  return OkStatus();
}

}  // namespace markeb::driver
