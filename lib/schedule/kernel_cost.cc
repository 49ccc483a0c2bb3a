#include "schedule/kernel_cost.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "cost/cost.h"
#include "schedule/tuning.h"

namespace markeb::schedule {
namespace {

using packing::Kernel;

auto FieldsOf(const Filter& f) { return std::tie(f.output_depth, f.height, f.width, f.input_depth, f.values); }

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
  const cost::TransferCycles byte =
      cost::AnalyseDma(target, target.constant_port, target.cache_port, 1, 1, cost::CalibratedTiming(target.npu));
  load_latency_ = cost::WholeNumber(byte.latency);
  load_byte_cycles_ = byte.transfer;
}

Status KernelCosts::MeasureFilters(const Context& context) {
  for (FilterInfo& info : filters_) {
    MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0));
    info.statistics = memo_.StatisticsOf(*info.filter);
  }
  return OkStatus();
}

std::vector<target::WeightFormat> KernelCosts::FormatsOf(KernelId kernel) const {
  std::vector<target::WeightFormat> formats(1);
  const bool depthwise = graph_.kernels[kernel.index].function == Function::kDepthwise;
  for (const target::WeightFormat format :
       {target::WeightFormat{.fast = true}, {.sparse = true}, {.fast = true, .sparse = true}}) {
    if ((format.fast && !options_.fast_weights) || (format.sparse && !options_.sparse_weights)) continue;
    if (weights::CanUse(target_.npu, filter(FilterOf(kernel)).statistics, depthwise, format)) formats.push_back(format);
  }
  return formats;
}

int64_t KernelCosts::SliceGranule(const TileCost& cost) const {
  return std::max<int64_t>(kBrickDepth, cost.blocking.micro_block.c * target_.npu.cores);
}

int64_t KernelCosts::FetchCycles(int64_t bytes) const {
  return static_cast<int64_t>(static_cast<double>(bytes) / target_.memories[target_.constant_port].bytes_per_cycle);
}

int64_t KernelCosts::ReadCycles(int64_t command_bytes) const { return cost::CommandCycles(target_, command_bytes); }

// One format for each filter, chosen for its first kernel in one piece.
target::WeightFormat KernelCosts::FormatOf(KernelId id, Situation situation) {
  const Kernel& kernel = graph_.kernels[id.index];
  if (kernel.filter == nullptr) return {};
  if (situation.format) return *situation.format;
  std::optional<target::WeightFormat>& chosen = formats_[FilterOf(id).index];
  if (chosen) return *chosen;
  situation.tile = kernel.shape;
  situation.weights_in_sram = true;
  const auto score = [&](target::WeightFormat format) {
    situation.format = format;
    const TileCost cost =
        PriceTile(graph_.kernels[id.index], situation, &filter(FilterOf(id)).statistics, target_, memo_);
    if (!cost.fits) return std::numeric_limits<int64_t>::max();
    return std::max(cost.buffered.cycles, FetchCycles(cost.weight_bytes)) +
           cost.weight_bytes / tuning::kWeightBytesPerCycle;
  };
  const std::vector<target::WeightFormat> formats = FormatsOf(id);
  chosen = formats.size() == 1 ? formats[0] : std::ranges::min(formats, {}, score);
  return *chosen;
}

const TileCost& KernelCosts::Of(KernelId kernel, Situation situation) {
  situation.format = FormatOf(kernel, situation);
  for (const TileCost* cost : known_[kernel.index]) {
    if (cost->situation == situation) return *cost;
  }
  const weights::Statistics* statistics = FilterOf(kernel).valid() ? &filter(FilterOf(kernel)).statistics : nullptr;
  costs_.push_back(PriceTile(graph_.kernels[kernel.index], situation, statistics, target_, memo_));
  known_[kernel.index].push_back(&costs_.back());
  return costs_.back();
}

}  // namespace markeb::schedule
