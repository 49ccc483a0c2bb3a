#include "formats/tflite/runtime/npu_operator.h"

#include <algorithm>
#include <utility>

#include "formats/tflite/file/compiled.h"
#include "formats/tflite/file/reader.h"
#include "formats/tflite/micro/habits.h"
#include "formats/tflite/micro/needs.h"
#include "isa/payload.h"
#include "sim/hazards.h"
#include "support/math.h"
#include "target/target.h"

namespace markeb::tflite {

// One operator, and where the stream finds each of its tensors.
struct NpuRunner::Job {
  struct Binding {
    TensorRef ref;
    sim::Span span;
    bool is_output = false;
    bool is_copied = false;  // The run-time keeps the tensor elsewhere, and copies it in before or out after.
  };

  NpuOperatorView view;
  isa::Payload payload;
  ArenaRange scratch;
  std::vector<Binding> bindings;
  sim::Regions regions;
  std::array<Bytes, target::kRegionCount> separate;  // Regions 3 and 4.
  bool io_regions_coincide = false;
};

void NpuRunner::BindFastRegion(int subgraph, Job& job) {
  std::span<uint8_t>& region = job.regions.writable[target::kFastRegion];
  if (habits_.no_fast_memory) {
    region = memory_.Write({subgraph, job.view.fast_scratch});
    return;
  }
  if (const size_t size = fast_scratch_.size(); std::cmp_less(size, job.view.fast_scratch_bytes)) {
    fast_scratch_.resize(job.view.fast_scratch_bytes);
    npu_.FillWithNoise(std::span(fast_scratch_).subspan(size));
  }
  region = std::span(fast_scratch_).first(job.view.fast_scratch_bytes);
}

Status NpuRunner::BindSeparateRegion(int subgraph, const std::vector<int>& tensors, int region, Job& job) {
  int64_t end = 0;
  for (const TensorPlacement& place : PlacesInRegion(model_.subgraphs[subgraph], tensors)) {
    const TensorRef ref{subgraph, place.tensor};
    const Tensor& tensor = memory_.tensor(ref);
    const sim::Span span{region, place.offset, tensor.ByteSize()};
    end = std::max(end, span.offset + span.size_bytes);
    job.bindings.push_back({ref, span, region == target::kOutputRegion, /*is_copied=*/true});
  }
  if (end > 2 * kMaxTensorBytes) return InvalidModel("its tensors take %d bytes of region %d", end, region);
  job.separate[region].resize(RoundUp(end, target::kAlignment));
  npu_.FillWithNoise(job.separate[region]);
  job.regions.writable[region] = job.separate[region];
  return OkStatus();
}

// A stream finds a planned tensor in its scratch memory, and any other by the base that the run-time passes for it.
Status NpuRunner::BindTensors(int subgraph, Job& job) {
  const bool separate = job.payload.options.separate_io_regions;
  if (separate) {
    MARKEB_RETURN_IF_ERROR(BindSeparateRegion(subgraph, job.view.inputs, target::kInputRegion, job));
    MARKEB_RETURN_IF_ERROR(BindSeparateRegion(subgraph, job.view.outputs, target::kOutputRegion, job));
    job.io_regions_coincide = IoRegionsCoincide(model_.subgraphs[subgraph], job.view);
  }
  if (job.io_regions_coincide) {
    const std::span<uint8_t> input = job.regions.writable[target::kInputRegion];
    std::span<uint8_t>& output = job.regions.writable[target::kOutputRegion];
    const std::span<uint8_t> larger = input.size() < output.size() ? output : input;
    job.regions.writable[target::kInputRegion] = larger.first(input.size());
    output = larger.first(output.size());
  }
  std::vector<int> tensors = job.view.inputs;
  tensors.insert(tensors.end(), job.view.outputs.begin(), job.view.outputs.end());
  for (int slot = 0; slot < std::ssize(tensors); ++slot) {
    const TensorRef ref{subgraph, tensors[slot]};
    const Tensor& tensor = memory_.tensor(ref);
    // The stream has its own copy of a constant.
    if (tensor.is_constant || (separate && !tensor.is_variable)) continue;
    Job::Binding binding = {ref,
                            {target::kArenaRegion, tensor.arena_offset - job.scratch.begin, tensor.ByteSize()},
                            slot >= std::ssize(job.view.inputs),
                            habits_.copied_inputs};
    const int base = target::kFirstTensorRegion + slot;
    if (tensor.arena_offset == kUnplanned && base < target::kRegionCount && !separate && !binding.is_copied) {
      binding.span = {base, 0, tensor.ByteSize()};
      job.regions.writable[base] = memory_.Write(ref);
    } else if ((!binding.is_copied && memory_.RangeOf(ref).end == 0) || binding.span.offset < 0 ||
               tensor.arena_offset + tensor.ByteSize() > job.scratch.end) {
      return InvalidModel("the memory plan does not put tensor '%s' inside its scratch memory", tensor.name);
    }
    job.bindings.push_back(binding);
  }
  return OkStatus();
}

void NpuRunner::Scramble(std::span<const Frame> stack, const Job& job) {
  std::vector<ArenaRange> live = {{job.scratch.end, job.scratch.end}};
  for (TensorRef ref : memory_.LiveTensors(stack, /*after=*/false)) live.push_back(memory_.RangeOf(ref));
  std::sort(live.begin(), live.end());
  int64_t position = job.scratch.begin;
  for (const ArenaRange& range : live) {
    const int64_t gap_end = std::min(range.begin, job.scratch.end);
    if (position < gap_end) npu_.FillWithNoise(memory_.arena().subspan(position, gap_end - position));
    position = std::max(position, range.end);
  }
  if (!memory_.RangeOf({stack.back().subgraph, job.view.fast_scratch}).Overlaps(job.scratch))
    npu_.FillWithNoise(job.regions.writable[target::kFastRegion]);
}

Status NpuRunner::Check(std::span<const Frame> stack, const Job& job, std::vector<model::Hazard>& hazards,
                        const Context& context) {
  const Frame& frame = stack.back();
  sim::Environment environment;
  environment.region_bytes[target::kConstantRegion] = std::ssize(job.regions.constants);
  for (int region = target::kArenaRegion; region < target::kRegionCount; ++region) {
    environment.region_bytes[region] = std::ssize(job.regions.writable[region]);
    // What an earlier operator left behind may be used, unless the rules are strict.
    if (!is_strict() && checked_.size() > 1 && region <= target::kFastRegion)
      environment.inputs.push_back({region, 0, environment.region_bytes[region]});
  }
  for (const Job::Binding& binding : job.bindings) {
    if (!binding.is_output) environment.inputs.push_back(binding.span);
    if (binding.is_output && memory_.IsFinished(binding.ref, frame.step, is_strict()))
      environment.outputs.push_back(binding.span);
    const int64_t address = binding.span.offset + (binding.span.region == target::kArenaRegion ? job.scratch.begin : 0);
    // The run-time hands the driver eight base addresses: three regions, then the first tensors.
    if (&binding - job.bindings.data() < 5 && address % target::kAlignment != 0) {
      hazards.push_back(
          {safe::StrFormat("tensor '%s' is at offset %d; the driver refuses an address that is no multiple of 16",
                           memory_.tensor(binding.ref).name, address)});
    }
  }
  const Subgraph& subgraph = model_.subgraphs[frame.subgraph];
  if (habits_.null_bases && HasNullBase(subgraph, subgraph.operators[frame.step]))
    hazards.push_back({"one of its bases is null, so the driver has the whole cache invalidated"});
  const Stream stream = {{frame.subgraph, frame.step, job.view.payload, job.payload}, job.view};
  if (habits_.no_fast_memory && FastBytes(subgraph, stream) > 0 && !FastScratchHasRoom(subgraph, stream))
    hazards.push_back({"without fast memory, its region 2 lies over its scratch memory"});
  if (job.scratch.begin % target::kAlignment != 0)
    hazards.push_back({"its scratch memory does not start at a multiple of 16"});
  for (TensorRef ref : is_strict() ? memory_.LiveTensors(stack, /*after=*/true) : std::vector<TensorRef>()) {
    const int64_t begin = std::max(memory_.RangeOf(ref).begin, job.scratch.begin);
    const int64_t end = std::min(memory_.RangeOf(ref).end, job.scratch.end);
    const bool is_rewritten = ref.subgraph == frame.subgraph && memory_.LastWriter(ref) >= frame.step;
    if (begin < end && !is_rewritten)
      environment.preserved.push_back({target::kArenaRegion, begin - job.scratch.begin, end - begin});
  }
  return npu_.Check(job.payload, environment, job.io_regions_coincide, hazards, context);
}

Status NpuRunner::Run(std::span<const Frame> stack, const model::Probe& probe, std::vector<model::Hazard>& hazards,
                      const Context& context) {
  const Frame& frame = stack.back();
  const Subgraph& subgraph = model_.subgraphs[frame.subgraph];
  Job job;
  const Operator& op = subgraph.operators[frame.step];
  for (const std::vector<int>* tensors : {&op.inputs, &op.outputs}) {
    for (const int tensor : *tensors) {
      const TensorRef ref{frame.subgraph, tensor};
      if (tensor == kNoTensor || memory_.tensor(ref).shape == memory_.StoredShape(ref)) continue;
      return Unsupported("'%s' has shape %s at run time, but the stream is for %s", memory_.tensor(ref).name,
                         ShapeText(memory_.tensor(ref).shape), ShapeText(memory_.StoredShape(ref)));
    }
  }
  MARKEB_ASSIGN_OR_RETURN(job.view, ViewNpuOperator(subgraph, op));
  MARKEB_ASSIGN_OR_RETURN(job.payload, isa::ParsePayload(job.view.payload));
  job.scratch = memory_.RangeOf({frame.subgraph, job.view.scratch});
  job.regions.constants = job.view.constants;
  job.regions.writable[target::kArenaRegion] = memory_.Write({frame.subgraph, job.view.scratch});
  BindFastRegion(frame.subgraph, job);
  MARKEB_RETURN_IF_ERROR(BindTensors(frame.subgraph, job));

  const bool is_first = checked_.emplace(frame.subgraph, frame.step).second;
  if (is_first) MARKEB_RETURN_IF_ERROR(Check(stack, job, hazards, context));
  if (is_strict()) Scramble(stack, job);
  for (const Job::Binding& binding : job.bindings) {
    if (!binding.is_copied || binding.is_output) continue;
    const ByteSpan data = memory_.Read(binding.ref);
    std::copy(data.begin(), data.end(), job.regions.writable[binding.span.region].begin() + binding.span.offset);
  }
  MARKEB_RETURN_IF_ERROR(npu_.Run(job.payload, job.regions, probe, frame.subgraph, frame.step, hazards, context));
  for (const Job::Binding& binding : job.bindings) {
    if (!binding.is_copied || !binding.is_output) continue;
    std::copy_n(job.regions.writable[binding.span.region].begin() + binding.span.offset, binding.span.size_bytes,
                memory_.Write(binding.ref).begin());
  }
  return OkStatus();
}

}  // namespace markeb::tflite
