#include "schedule/rough_cost.h"

#include <algorithm>
#include <map>

#include "cost/cost.h"
#include "packing/order.h"
#include "schedule/kernel_cost.h"
#include "schedule/tuning.h"

namespace markeb::schedule {
namespace {

using packing::Kernel;
using packing::PackedGraph;
using packing::Role;
using packing::StorageId;

class RoughCosts {
 public:
  RoughCosts(const target::Target& target, Memo& memo) : target_(target), memo_(memo) {}

  // As if `moved` were in SRAM.
  TileCost Of(const PackedGraph& graph, const Kernel& kernel, StorageId moved = {}) const {
    const auto map_of = [&](StorageId id) {
      const packing::Storage& storage = graph.storage(id);
      int port = storage.role == Role::kInternal || id == moved ? target_.cache_port : target_.arena_port;
      if (storage.role == Role::kConstant) port = target_.constant_port;
      return Situation::Map{static_cast<uint8_t>(port), PreferredLayout(storage, /*in_sram=*/true)};
    };
    Situation situation{kernel.shape, /*weights_in_sram=*/kernel.filter != nullptr, map_of(kernel.output().storage)};
    for (size_t operand = 0; operand < kernel.inputs.size(); ++operand) {
      if (!kernel.inputs[operand].scalar) situation.inputs[operand] = map_of(kernel.inputs[operand].view.storage);
    }
    const weights::Statistics* statistics = kernel.filter != nullptr ? &memo_.StatisticsOf(*kernel.filter) : nullptr;
    return PriceTile(kernel, situation, statistics, target_, memo_);
  }

  // The reader works beside the kernels, and commands take flash.
  int64_t Price(const Kernel& kernel, const TileCost& cost) const {
    const int64_t command_bytes = CommandBytes(kernel);
    return std::max(cost.buffered.cycles, cost::CommandCycles(target_, command_bytes)) +
           command_bytes / tuning::kCommandBytesPerCycle;
  }

  bool LinkPays(const PackedGraph& graph, const Kernel& head, const Kernel& next, const Kernel& linked) const {
    const auto price = [&](const Kernel& kernel) { return Price(kernel, Of(graph, kernel)); };
    // A short kernel before it does not hide all of a chain's commands.
    const int64_t exposed = cost::CommandCycles(target_, tuning::kLinkCommandBytes) / 2;
    return price(linked) + exposed < price(head) + price(next);
  }

  // The values in a slow arena that short bursts make dearer to write there than to make in SRAM and copy.
  std::set<ir::ValueId> WorthCopyingOut(const PackedGraph& graph) const {
    std::map<StorageId, int64_t> gains;
    for (const Kernel& kernel : graph.kernels) {
      if (kernel.engine != packing::Engine::kNpu) continue;
      const StorageId id = kernel.output().storage;
      if (graph.storage(id).role == Role::kDeclared && graph.storage(id).size_bytes <= tuning::kMostCopiedOutBytes)
        gains[id] += Of(graph, kernel).buffered.cycles - Of(graph, kernel, id).buffered.cycles;
    }
    std::set<ir::ValueId> values;
    for (const auto& [id, gain] : gains) {
      const int64_t size_bytes = graph.storage(id).size_bytes;
      const int64_t copy_cycles = std::max(cost::DmaCycles(target_, target_.cache_port, target_.arena_port, size_bytes),
                                           size_bytes * tuning::kMacsPerCopiedByte / target_.npu.macs);
      const int64_t overhead = 2 * target_.memories[target_.arena_port].write_latency +
                               cost::CommandCycles(target_, tuning::kKernelCommandBytes);
      if (gain > copy_cycles + overhead) values.insert(graph.storage(id).value);
    }
    return values;
  }

 private:
  const target::Target& target_;
  Memo& memo_;
};

}  // namespace

StatusOr<PackedGraph> PackByCost(const ir::Graph& graph, const packing::Segmentation& cut, packing::PackOptions options,
                                 const target::Target& target, Memo& memo, const Context& context) {
  const RoughCosts costs(target, memo);
  options.link_pays = std::bind_front(&RoughCosts::LinkPays, &costs);
  options.fetch_scalars_together = target.constant_port != target.cache_port;
  MARKEB_ASSIGN_OR_RETURN(PackedGraph packed, packing::Pack(graph, cut, target.npu, options, context));
  if (target.HasFastRegion()) options.copied_out = costs.WorthCopyingOut(packed);
  if (options.copied_out.empty()) return packed;
  return packing::Pack(graph, cut, target.npu, options, context);
}

StatusOr<int64_t> RoughPrice(const ir::Graph& graph, target::Target target, const Context& context) {
  target.arena_port = target.cache_port;
  Memo memo(target);
  MARKEB_ASSIGN_OR_RETURN(const PackedGraph packed,
                          PackByCost(graph, packing::OrderSegments(graph), {}, target, memo, context));
  const RoughCosts costs(target, memo);
  const Options options;
  const KernelCosts filters(packed, target, options, memo);
  std::vector<bool> is_stored(filters.filters().size());
  int64_t price = 0;
  for (Time time = 0; time < std::ssize(packed.kernels); ++time) {
    if (time % 64 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("rewriting", 1));
    const Kernel& kernel = packed.kernels[time];
    if (kernel.engine == packing::Engine::kCpu) continue;
    const TileCost cost = costs.Of(packed, kernel);
    if (!cost.fits) return Unsupported("no block of it fits the NPU's buffers");
    price += costs.Price(kernel, cost);
    if (const FilterId filter = filters.FilterOf(KernelAt(time)); filter.valid() && !is_stored[filter.index]) {
      is_stored[filter.index] = true;
      price += filters.LoadCycles(cost.weight_bytes) / tuning::kHiddenLoadParts +
               cost.weight_bytes / tuning::kWeightBytesPerCycle;
    }
  }
  return price;
}

}  // namespace markeb::schedule
