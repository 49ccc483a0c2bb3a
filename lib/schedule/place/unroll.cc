#include "schedule/place/unroll.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <thread>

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
    return std::move(result_);
  }

 private:
  const Group& group() const { return arrangement_.route.groups[group_]; }

  BlobId Intern(const BlobKey& key, int64_t size_bytes) {
    const auto [entry, is_new] = ids_.emplace(key, BlobId{static_cast<int32_t>(result_.blobs.size())});
    if (is_new) {
      result_.blobs.push_back(key);
      result_.blob_bytes.push_back(RoundUp(std::max<int64_t>(1, size_bytes), target::kAlignment));
    }
    return entry->second;
  }

  // A ring that each round empties starts with that round's first line.
  Access AccessOf(StorageId storage, int round) const {
    if (!storage.valid() || !group().nest.slide) return {};
    const std::optional<Ring>& ring = arrangement_.buffers[storage.index].ring;
    if (!ring || ring->wraps) return {};
    const auto& [axis, pace, direction] = *group().nest.slide;
    const Range lines = cascade_.TrackOf(storage).LiveLines(round);
    Access access;
    Along(access.origin, axis) =
        direction == Direction::kForward ? lines.begin : Along(graph_.storage(storage).shape, axis) - lines.end;
    return access;
  }

  void Add(Time time, const Box& box, int round) {
    const packing::Kernel& kernel = graph_.kernels[time];
    const Member& member = group().members[time - group().nest.kernels.begin];
    const TileCost& cost = *member.cost;
    Compute compute{.kernel = KernelAt(time),
                    .box = box,
                    .result = AccessOf(kernel.output().storage, round),
                    .blocking = cost.blocking,
                    .weight_format = cost.traversal.format};
    for (const packing::Operand& input : kernel.inputs) compute.operands.push_back(AccessOf(input.view.storage, round));
    if (kernel.filter != nullptr) {
      const int64_t first = kernel.first_channel + box.begin.c;
      const Range channels{first, first + box.size.c};
      const FilterInfo& info = analysis_.costs.filter(analysis_.costs.FilterOf(compute.kernel));
      const weights::Parts parts = info.scales_differ ? weights::Parts::kWeights : weights::Parts::kBoth;
      const int64_t scale_bytes = info.scales_differ ? target::kScaleRecordBytes * box.size.c : 0;
      compute.weights.blob = Intern({info.filter, channels, cost.traversal, parts},
                                    cost.weight_bytes * box.size.c / member.tiles.largest.c - scale_bytes);
      if (info.scales_differ)
        compute.scales.blob = Intern({kernel.filter, channels, cost.traversal, weights::Parts::kScales}, scale_bytes);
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
      for (Time time = nest.kernels.begin; time < nest.kernels.end; ++time) {
        if (const std::optional<Box> box = cascade_.TileIn(time, round)) Add(time, *box, round);
      }
    }
  }

  const Arrangement& arrangement_;
  Analysis& analysis_;
  const packing::PackedGraph& graph_;
  Cascade cascade_;
  size_t group_ = 0;
  Unrolled result_;
  std::map<BlobKey, BlobId> ids_;
};

}  // namespace

StatusOr<Unrolled> Unroll(const Arrangement& arrangement, const Context& context) {
  return Unroller(arrangement).Run(context);
}

StatusOr<std::vector<weights::Encoded>> EncodeBlobs(const target::Npu& npu, Unrolled& unrolled,
                                                    const Context& context) {
  std::vector<weights::Encoded> encoded(unrolled.blobs.size());
  constexpr const char* kStage = "encode weights";
  // One large filter takes longer than a cancel may, so the encoder asks too. Only the caller's thread may use the
  // hook.
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> cancelled = false;
  Context latched = context;
  latched.progress = [&](const char* stage, double done) {
    if (!cancelled && std::this_thread::get_id() == caller) cancelled = !context.Progress(stage, done).ok();
    return !cancelled;
  };
  MARKEB_RETURN_IF_ERROR(ParallelFor(latched, kStage, std::ssize(encoded), [&](int64_t index) {
    const auto& [filter, channels, traversal, parts] = unrolled.blobs[index];
    const double done = static_cast<double>(index) / static_cast<double>(encoded.size());
    encoded[index] =
        weights::Encode(npu, *filter, channels, traversal, parts, [&] { return !latched.progress(kStage, done); });
    unrolled.blob_bytes[index] = std::ssize(encoded[index].bytes);
  }));
  MARKEB_RETURN_IF_ERROR(latched.Progress(kStage, 1));
  return encoded;
}

}  // namespace markeb::schedule
