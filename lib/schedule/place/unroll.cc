#include "schedule/place/unroll.h"

#include <algorithm>
#include <map>

#include "schedule/tiling/cascade.h"
#include "schedule/tuning.h"

namespace markeb::schedule {
namespace {

class Unroller {
 public:
  explicit Unroller(const Arrangement& arrangement)
      : arrangement_(arrangement),
        analysis_(arrangement.residence->analysis),
        graph_(*analysis_.graph),
        cascade_(analysis_.liveness, analysis_.sweeps) {}

  StatusOr<Unrolled> Run(const Context& context) {
    for (group_ = 0; group_ < arrangement_.route.groups.size(); ++group_) {
      if (group_ % 64 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 1));
      if (group().nest.slide) {
        if (!group().nest.cuts.empty()) return Internal("a nest with both cuts and a slide cannot be unrolled");
        AddRounds();
      } else if (group().members[0].cost != nullptr) {
        AddParts();
      }
    }
    for (const TileStep& step : result_.steps) {
      if (!step.member->cost->fits) {
        return Unsupported("operator %d has no block that fits the NPU's buffers",
                           graph_.kernels[step.compute.kernel.index].source_op);
      }
    }
    MARKEB_ASSIGN_OR_RETURN(result_.blobs, analysis_.memo.Encode(keys_, context));
    return std::move(result_);
  }

 private:
  const Group& group() const { return arrangement_.route.groups[group_]; }

  BlobId Intern(const BlobKey& key) {
    const auto [entry, is_new] = ids_.emplace(key, BlobId{static_cast<int32_t>(keys_.size())});
    if (is_new) keys_.push_back(key);
    return entry->second;
  }

  // A ring that each round empties starts with that round's first line. Inside a bundle it holds the box's channels.
  Access AccessOf(StorageId storage, const Box& box, int round) const {
    if (!storage.valid() || !group().nest.slide) return {};
    const std::optional<Ring>& ring = arrangement_.buffers[storage.index].ring;
    if (!ring || ring->wraps) return {};
    const Slide& slide = *group().nest.slide;
    const Range lines = cascade_.TrackOf(storage).LiveLines(round);
    Access access;
    const Hwc& whole = graph_.storage(storage).shape;
    Along(access.origin, slide.axis) =
        slide.direction == Direction::kForward ? lines.begin : Along(whole, slide.axis) - lines.end;
    if (ring->shape.c < whole.c) access.origin.c = box.begin.c;
    return access;
  }

  void Add(Time time, const Box& box, int round) {
    const packing::Kernel& kernel = graph_.kernels[time];
    const Member& member = group().members[time - group().nest.kernels.begin];
    const TileCost& cost = *member.cost;
    Compute compute{.kernel = KernelAt(time),
                    .box = box,
                    .result = AccessOf(kernel.output().storage, box, round),
                    .blocking = cost.blocking,
                    .weight_format = cost.traversal.format};
    for (const packing::Operand& input : kernel.inputs)
      compute.operands.push_back(AccessOf(input.view.storage, box, round));
    if (kernel.filter != nullptr) {
      const int64_t first = kernel.first_channel + box.begin.c;
      const Range channels{first, first + box.size.c};
      const FilterInfo& info = analysis_.costs.filter(analysis_.costs.FilterOf(compute.kernel));
      const weights::Parts parts = info.scales_differ ? weights::Parts::kWeights : weights::Parts::kBoth;
      compute.weights.blob = Intern({info.filter, channels, cost.traversal, parts});
      if (info.scales_differ)
        compute.scales.blob = Intern({kernel.filter, channels, cost.traversal, weights::Parts::kScales});
    }
    const double share =
        static_cast<double>(box.size.Elements()) / static_cast<double>(member.tiles.largest.Elements());
    result_.steps.push_back({std::move(compute), group_, &member, share});
  }

  // Weights that are read once are cut so that their first pieces can arrive early, in several small gaps.
  std::vector<Cut> EarlyCuts(int64_t early_bytes) const {
    const TileCost& cost = *group().members[0].cost;
    const int64_t depth = group().members[0].tiles.largest.c;
    if (early_bytes >= cost.weight_bytes &&
        tuning::kUncutParts * early_bytes <= arrangement_.capacity_bytes - group().sram_bytes)
      return {};
    const int64_t piece_bytes = std::max(early_bytes / tuning::kEarlyPieces, tuning::kSmallestEarlyPieceBytes);
    const int64_t lines = RoundDown(depth * piece_bytes / cost.weight_bytes, analysis_.costs.SliceGranule(cost));
    if (lines == 0) return {};
    return {
        {Axis::kChannels, lines, std::min(depth - 1, (early_bytes + piece_bytes) * depth / cost.weight_bytes) / lines}};
  }

  void AddParts() {
    const Time time = group().nest.kernels.begin;
    const std::optional<int64_t> early_bytes = group().early_weight_bytes;
    for (const Box& box : CutUp(graph_.kernels[time].shape, early_bytes ? EarlyCuts(*early_bytes) : group().nest.cuts))
      Add(time, box, 0);
  }

  void AddRounds() {
    const Nest& nest = group().nest;
    cascade_.Reset(nest.kernels.end, *nest.slide);
    while (cascade_.kernels() != nest.kernels) cascade_.Prepend();
    for (int round = cascade_.rounds() - 1; round >= 0; --round) {
      for (Time time = nest.kernels.begin; time < nest.kernels.end; time = cascade_.BundleOf(time).kernels.end)
        AddBundle(cascade_.BundleOf(time), round);
    }
  }

  void AddBundle(const Bundle& bundle, int round) {
    const int64_t depth = graph_.kernels[bundle.kernels.begin].shape.c;
    for (int64_t first = 0; first < depth; first += bundle.channels) {
      const Range channels{first, std::min(first + bundle.channels, depth)};
      for (Time time = bundle.kernels.begin; time < bundle.kernels.end; ++time) {
        if (const std::optional<Box> box = cascade_.TileIn(time, round))
          Add(time, Narrowed(*box, Axis::kChannels, channels), round);
      }
    }
  }

  const Arrangement& arrangement_;
  Analysis& analysis_;
  const packing::PackedGraph& graph_;
  Cascade cascade_;
  size_t group_ = 0;
  Unrolled result_;
  std::vector<BlobKey> keys_;
  std::map<BlobKey, BlobId> ids_;
};

}  // namespace

StatusOr<Unrolled> Unroll(const Arrangement& arrangement, const Context& context) {
  return Unroller(arrangement).Run(context);
}

}  // namespace markeb::schedule
