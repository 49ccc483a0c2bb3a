#include "schedule/kernel_cost.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "cost/cost.h"
#include "cost/timeline.h"
#include "packing/footprint.h"
#include "schedule/tuning.h"
#include "target/multipliers.h"

namespace markeb::schedule {
namespace {

using packing::Kernel;

auto FieldsOf(const Filter& f) { return std::tie(f.output_depth, f.height, f.width, f.input_depth, f.values); }

cost::Access AccessOf(const packing::View& view, const Hwc& shape, Situation::Map map) {
  return {view.type, map.layout, map.port, shape, view.stride_x};
}

cost::Access InputAccess(const Kernel& kernel, size_t operand, const Box& box, const Situation& situation) {
  const packing::Operand& input = kernel.inputs[operand];
  cost::Access access =
      AccessOf(input.view, packing::Footprint(kernel, operand, box).box.size, situation.inputs[operand]);
  access.in_memory = !input.scalar;
  return access;
}

// Whole factors of 16 bits take the output stage's quicker path.
bool NeedsWideScale(const InputStage& stage) {
  return stage.scale.shift > 0 || (int64_t{stage.scale.multiplier} << stage.left_shift) > 0xFFFF;
}

void SetOutputStage(const OutputStage& stage, cost::Workload& workload) {
  workload.lookup = stage.lookup;
  workload.clamps = stage.min > MinOf(workload.ofm.type) || stage.max < MaxOf(workload.ofm.type);
}

// The kernel's own operation, without its links.
cost::Workload HeadWorkload(const target::Npu& npu, const Kernel& kernel, const Box& box, const Situation& situation) {
  cost::Workload workload{kernel.function, packing::Footprint(kernel, 0, box).window, kernel.resize_y, kernel.resize_x};
  workload.ifm = InputAccess(kernel, 0, box, situation);
  if (box.size.h < kernel.shape.h && !IsElementwise(kernel.function) && !IsResize(kernel.function)) {
    // One blocking serves every stripe, so it is chosen for one that is not padded.
    workload.ifm.shape.h += workload.window.y.pad_before + workload.window.y.pad_after;
    workload.window.y.pad_before = workload.window.y.pad_after = 0;
  }
  if (kernel.OwnInputCount() == 2) workload.ifm2 = InputAccess(kernel, 1, box, situation);
  workload.ofm = AccessOf(kernel.output(), box.size, situation.output);
  if (!kernel.links.empty()) {
    workload.ofm.type = kernel.links.front().input_type;
    workload.ofm.in_memory = false;
  }
  workload.order = kernel.order;
  workload.wide_accumulator = cost::NeedsWideAccumulator(npu, kernel.function, workload.ifm.type) &&
                              !target::ForbidsWideAccumulator(npu, kernel.filter);
  workload.scales_operands = std::any_of(kernel.inputs.begin(), kernel.inputs.end(),
                                         [](const packing::Operand& input) { return NeedsWideScale(input.stage); });
  SetOutputStage(*kernel.stage, workload);
  return workload;
}

cost::Workload LinkWorkload(const Kernel& kernel, size_t index, const Box& box, const Situation& situation) {
  const packing::Link& link = kernel.links[index];
  cost::Workload workload{link.function};
  workload.ifm = {.type = link.input_type, .shape = box.size, .in_memory = false};
  if (link.other >= 0) workload.ifm2 = InputAccess(kernel, link.other, box, situation);
  workload.ofm = AccessOf(kernel.output(), box.size, situation.output);
  if (index + 1 < kernel.links.size()) {
    workload.ofm.type = kernel.links[index + 1].input_type;
    workload.ofm.in_memory = false;
  }
  SetOutputStage(*link.stage, workload);
  return workload;
}

weights::Traversal TraversalOf(const cost::Workload& workload, const target::Blocking& blocking) {
  return {.depthwise = workload.function == Function::kDepthwise,
          .part_kernel_first = blocking.part_kernel_first,
          .input_bytes = SizeOf(workload.ifm.type),
          .wide_accumulator = workload.wide_accumulator,
          .block_depth = blocking.block.c,
          .micro_block_depth = blocking.micro_block.c,
          .dilation_y = workload.window.y.dilation,
          .dilation_x = workload.window.x.dilation,
          .stride_y = workload.window.y.stride,
          .stride_x = workload.window.x.stride,
          .format = workload.weight_format};
}

}  // namespace

KernelCosts::KernelCosts(const packing::PackedGraph& graph, const target::Target& target, const Options& options,
                         Memo& memo)
    : graph_(graph), target_(target), options_(options), memo_(memo), known_(graph.kernels.size()) {
  const auto less = [](const Filter* a, const Filter* b) { return a != b && FieldsOf(*a) < FieldsOf(*b); };
  std::map<const Filter*, FilterId, decltype(less)> indices(less);
  for (const Kernel& kernel : graph.kernels) {
    FilterId id;
    if (kernel.filter != nullptr) {
      id = indices.emplace(kernel.filter, FilterId{static_cast<int32_t>(filters_.size())}).first->second;
      if (id.index == std::ssize(filters_)) filters_.push_back({kernel.filter});
      FilterInfo& info = filters_[id.index];
      ++info.users;
      info.scales_differ |=
          info.filter->biases != kernel.filter->biases || info.filter->scales != kernel.filter->scales;
    }
    filter_of_.push_back(id);
  }
  formats_.resize(filters_.size());
}

Status KernelCosts::MeasureFilters(const Context& context) {
  for (FilterInfo& info : filters_) {
    MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0));
    info.statistics = memo_.StatisticsOf(*info.filter);
  }
  return OkStatus();
}

int64_t KernelCosts::SliceGranule(const TileCost& cost) const {
  return std::max<int64_t>(kBrickDepth, cost.blocking.micro_block.c * target_.npu.cores);
}

int64_t KernelCosts::LoadCycles(int64_t bytes) const {
  return cost::DmaCycles(target_, target_.constant_port, target_.cache_port, bytes);
}

int64_t KernelCosts::FetchCycles(int64_t bytes) const {
  return static_cast<int64_t>(static_cast<double>(bytes) / target_.memories[target_.constant_port].bytes_per_cycle);
}

int64_t KernelCosts::ReadCycles(int64_t command_bytes) const { return cost::CommandCycles(target_, command_bytes); }

TileCost KernelCosts::Price(KernelId id, const Situation& situation, target::WeightFormat format) const {
  const Kernel& kernel = graph_.kernels[id.index];
  TileCost result;
  if (kernel.engine != packing::Engine::kNpu) {
    const packing::View& moved = kernel.engine == packing::Engine::kScatter ? kernel.inputs[0].view : kernel.output();
    const int64_t cycles =
        cost::DmaCycles(target_, situation.inputs[0].port, situation.output.port, moved.shape.h * moved.stride_y);
    result.direct = result.buffered = {cycles};
    return result;
  }
  const int64_t top = RoundDown((kernel.shape.h - situation.tile.h) / 2, packing::RowGranule(kernel));
  const Box box{{top, 0, 0}, situation.tile};
  cost::Workload workload = HeadWorkload(target_.npu, kernel, box, situation);
  workload.weight_format = format;
  workload.weight_port = situation.weights_in_sram ? target_.cache_port : target_.constant_port;

  const auto set_weights = [&](const target::Blocking& blocking) {
    if (kernel.filter == nullptr) return;
    const weights::Statistics& statistics = filter(FilterOf(id)).statistics;
    result.traversal = TraversalOf(workload, blocking);
    result.weight_bytes = weights::EstimateBytes(target_.npu, *kernel.filter, statistics, box.size.c, result.traversal);
    workload.scale_bytes = target::kScaleRecordBytes * box.size.c;
    workload.weight_bytes = std::max(target::kAlignment, result.weight_bytes - workload.scale_bytes);
    workload.zero_weight_share = statistics.zero_share;
  };
  // The size depends a little on the blocking, which depends on the size. So start from a likely blocking.
  set_weights({.block = {1, 1, 64}, .micro_block = target_.npu.micro_block});
  const std::optional<target::Blocking> blocking = memo_.BlockingOf(workload);
  if (!blocking) return {.fits = false};
  result.blocking = *blocking;
  set_weights(*blocking);
  result.weight_reads = CeilDiv(box.size.h, blocking->block.h) * CeilDiv(box.size.w, blocking->block.w);

  const auto estimate = [&](int weight_port) {
    workload.weight_port = weight_port;
    const cost::Timing timing = cost::CalibratedTiming(target_.npu);
    cost::Breakdown parts = cost::Analyse(target_, workload, *blocking, timing);
    for (size_t link = 0; link < kernel.links.size(); ++link)
      parts = cost::Chain(parts, cost::Analyse(target_, LinkWorkload(kernel, link, box, situation), *blocking, timing),
                          timing);
    // As if it followed another like itself.
    const auto overlapped_blocks = static_cast<int>(std::min(tuning::kOverlappedBlocks, parts.blocks / 2));
    const double gap = cost::KernelStep(parts, parts, overlapped_blocks).gap;
    return Duration{cost::WholeNumber(parts.total + gap), cost::WholeNumber(parts.port[target_.constant_port])};
  };
  result.direct = estimate(target_.constant_port);
  result.buffered = kernel.filter != nullptr ? estimate(target_.cache_port) : result.direct;
  return result;
}

// One format for each filter, chosen for its first kernel in one piece.
target::WeightFormat KernelCosts::FormatOf(KernelId id, Situation situation) {
  const Kernel& kernel = graph_.kernels[id.index];
  if (kernel.filter == nullptr || kernel.function == Function::kDepthwise) return {};
  std::optional<target::WeightFormat>& chosen = formats_[FilterOf(id).index];
  if (chosen) return *chosen;
  chosen.emplace();
  situation.tile = kernel.shape;
  situation.weights_in_sram = true;
  const auto score = [&](target::WeightFormat format) {
    const TileCost cost = Price(id, situation, format);
    if (!cost.fits) return std::numeric_limits<int64_t>::max();
    return std::max(cost.buffered.cycles, FetchCycles(cost.weight_bytes)) +
           cost.weight_bytes / tuning::kWeightBytesPerCycle;
  };
  std::optional<int64_t> best;
  for (const target::WeightFormat format :
       {target::WeightFormat{.fast = true}, {.sparse = true}, {.fast = true, .sparse = true}}) {
    if ((format.fast && !options_.fast_weights) || (format.sparse && !options_.sparse_weights)) continue;
    if (!weights::CanUse(target_.npu, filter(FilterOf(id)).statistics, /*depthwise=*/false, format)) continue;
    if (!best) best = score({});
    if (const int64_t cycles = score(format); cycles < *best) std::tie(best, chosen) = std::pair(cycles, format);
  }
  return *chosen;
}

const TileCost& KernelCosts::Of(KernelId kernel, const Situation& situation) {
  for (const auto& [known, cost] : known_[kernel.index]) {
    if (known == situation) return *cost;
  }
  costs_.push_back(Price(kernel, situation, FormatOf(kernel, situation)));
  known_[kernel.index].emplace_back(situation, &costs_.back());
  return costs_.back();
}

}  // namespace markeb::schedule
