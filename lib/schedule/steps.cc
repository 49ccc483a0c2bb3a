#include "schedule/steps.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <thread>

#include "packing/footprint.h"
#include "weights/records.h"

namespace markeb::schedule {
namespace {

// Weights that are read once are prefetched in this many pieces, so that they can fill several gaps.
constexpr int64_t kEarlyPieces = 3;
constexpr int64_t kSmallestEarlyPieceBytes = 1024;

class Unroller {
 public:
  Unroller(Planner& planner, Arrangement& arrangement, int64_t capacity_bytes)
      : planner_(planner),
        graph_(planner.setting.graph),
        arrangement_(arrangement),
        capacity_bytes_(capacity_bytes),
        cascade_(planner.setting, planner.packing->maps) {}

  StatusOr<Unrolled> Run(const Context& context) {
    for (size_t group = 0; group < arrangement_.route.groups.size(); ++group) {
      if (group % 64 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 1));
      const Candidate& candidate = arrangement_.route.groups[group].candidate;
      if (graph_.kernels[candidate.last].engine == packing::Engine::kCpu) continue;
      candidate.trial < 0 ? AddSlices(group) : AddStripes(group);
    }
    for (const TimedStep& step : result_.steps) {
      if (!step.timing->fits) {
        return Unsupported("operator %d has no block that fits the NPU's buffers",
                           graph_.kernels[step.compute.kernel].source_op);
      }
    }
    return std::move(result_);
  }

 private:
  const std::vector<FilterInfo>& filters() const { return planner_.packing->costs.filters(); }

  int IndexOf(const BlobKey& key, int64_t size_bytes) {
    const auto [entry, is_new] = indices_.emplace(key, static_cast<int>(result_.blobs.size()));
    if (is_new) {
      result_.blobs.push_back(key);
      result_.blob_bytes.push_back(RoundUp(std::max<int64_t>(1, size_bytes), target::kAlignment));
    }
    return entry->second;
  }

  void Add(size_t group, int kernel, const Box& box, int round, const Timing& timing, double share, bool buffered) {
    Compute compute{kernel, box, round, timing.blocking, timing.traversal.format};
    if (const int filter = planner_.packing->costs.FilterIndex(kernel); filter >= 0) {
      const int64_t first = graph_.kernels[kernel].first_channel + box.begin.c;
      const Range channels{first, first + box.size.c};
      const FilterInfo& info = filters()[filter];
      const weights::Parts parts = info.scales_differ ? weights::Parts::kWeights : weights::Parts::kBoth;
      const int64_t scale_bytes = info.scales_differ ? weights::kRecordBytes * box.size.c : 0;
      compute.weights.index = IndexOf({info.filter, channels, timing.traversal, parts},
                                      timing.weight_bytes * box.size.c / timing.depth - scale_bytes);
      if (info.scales_differ) {
        compute.scales.index =
            IndexOf({graph_.kernels[kernel].filter, channels, timing.traversal, weights::Parts::kScales}, scale_bytes);
      }
    }
    result_.steps.push_back({compute, group, &timing, share, buffered});
  }

  // Where to cut weights that are read once, if only their first part can arrive early.
  std::vector<int64_t> EarlyCuts(const Group& group, const Timing& timing, int64_t depth) const {
    const int filter = planner_.packing->costs.FilterIndex(group.candidate.last);
    if (group.prefetched_cycles <= 0 || filter < 0 || filters()[filter].users > 1) return {};
    const int64_t early_bytes = timing.weight_bytes * group.prefetched_cycles / group.cost.loadable_cycles;
    if (early_bytes >= timing.weight_bytes && 4 * early_bytes <= capacity_bytes_ - group.candidate.sram_bytes)
      return {};
    const int64_t piece_bytes = std::max(early_bytes / kEarlyPieces, kSmallestEarlyPieceBytes);
    const int64_t granule =
        std::max<int64_t>(kBrickDepth, timing.blocking.micro_block.c * planner_.setting.target.npu.cores);
    int64_t piece = RoundDown(depth * piece_bytes / timing.weight_bytes, granule);
    if (piece > timing.blocking.block.c) piece = RoundDown(piece, RoundUp(timing.blocking.block.c, granule));
    std::vector<int64_t> cuts;
    for (int64_t cut = piece;
         piece > 0 && cut < depth && cut * timing.weight_bytes <= (early_bytes + piece_bytes) * depth; cut += piece) {
      cuts.push_back(cut);
    }
    return cuts;
  }

  void AddSlices(size_t index) {
    const Group& group = arrangement_.route.groups[index];
    const int kernel = group.candidate.last;
    const Hwc& shape = graph_.kernels[kernel].shape;
    const bool buffered = group.cost.buffered != 0;
    const int64_t depth = group.cost.slice_depth;
    const Timing& timing = planner_.costs->TimingOf(group.candidate, kernel, depth, buffered);
    std::vector<int64_t> cuts = buffered ? std::vector<int64_t>{} : EarlyCuts(group, timing, depth);
    for (int64_t cut = depth; cut < shape.c; cut += depth) cuts.push_back(cut);
    cuts.push_back(shape.c);
    int64_t begin = 0;
    for (const int64_t end : cuts) {
      const double share = static_cast<double>(end - begin) / static_cast<double>(depth);
      Add(index, kernel, {{0, 0, begin}, {shape.h, shape.w, end - begin}}, 0, timing, share, buffered);
      begin = end;
    }
  }

  void AddStripes(size_t index) {
    const Group& group = arrangement_.route.groups[index];
    const Candidate& candidate = group.candidate;
    const Direction direction = arrangement_.directions[index];
    RowMaps& maps = planner_.packing->maps;
    Replay(planner_.candidates, candidate, maps, direction, cascade_);
    for (int round = cascade_.rounds() - 1; round >= 0; --round) {
      for (int kernel = candidate.first; kernel <= candidate.last; ++kernel) {
        const Range bands = cascade_.BandsIn(kernel, round);
        if (bands.empty()) continue;
        const packing::Kernel& work = graph_.kernels[kernel];
        const Range rows = RowsOfBands(work, maps.Of(kernel, direction), bands, direction);
        const bool buffered = (group.cost.buffered >> (candidate.last - kernel) & 1) != 0;
        const int32_t most_rows =
            planner_.candidates.trials[candidate.trial].stripes[candidate.last - kernel].most_rows;
        Add(index, kernel, packing::Stripe(work, rows), round,
            planner_.costs->TimingOf(candidate, kernel, work.shape.c, buffered),
            static_cast<double>(rows.size()) / most_rows, buffered);
      }
    }
    for (int kernel = candidate.first; kernel <= candidate.last; ++kernel) {
      SetFirstRows(graph_.kernels[kernel].output().storage, direction);
    }
  }

  void SetFirstRows(StorageId storage, Direction direction) {
    std::vector<int32_t>& first_row = arrangement_.buffers[storage.index].first_row;
    if (first_row.empty()) return;
    first_row.resize(cascade_.rounds());
    for (int round = 0; round < cascade_.rounds(); ++round) {
      const Range rows = cascade_.LiveRows(storage, round);
      first_row[round] = static_cast<int32_t>(
          direction == Direction::kTopDown ? rows.begin : graph_.storage(storage).shape.h - rows.end);
    }
  }

  Planner& planner_;
  const packing::PackedGraph& graph_;
  Arrangement& arrangement_;
  const int64_t capacity_bytes_;
  Cascade cascade_;
  Unrolled result_;
  std::map<BlobKey, int> indices_;
};

}  // namespace

StatusOr<Unrolled> Unroll(Planner& planner, Arrangement& arrangement, int64_t capacity_bytes, const Context& context) {
  return Unroller(planner, arrangement, capacity_bytes).Run(context);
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
