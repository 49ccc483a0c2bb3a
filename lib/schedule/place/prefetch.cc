#include "schedule/place/prefetch.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "schedule/place/slices.h"
#include "schedule/place/table_slots.h"
#include "schedule/tuning.h"

namespace markeb::schedule {
namespace {

StatusOr<std::vector<FreeSpace>> FreeInEachGroup(const Arrangement& arrangement, Range sram, const Context& context) {
  using memory::Extent;
  std::vector<Extent> waiting;
  for (const Buffer& buffer : arrangement.buffers) {
    if (buffer.at.region != arrangement.residence->sram_region() || buffer.live.empty()) continue;
    for (const Extent& extent : buffer.Extents()) waiting.push_back(extent);
  }
  std::ranges::stable_sort(waiting, std::greater(), [](const Extent& extent) { return extent.live.begin; });
  std::vector<FreeSpace> free;
  std::vector<Extent> alive;  // By offset.
  std::vector<Range> taken;
  for (const Group& group : arrangement.route.groups) {
    if (free.size() % 256 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("prefetch", 0));
    std::erase_if(alive, [&](const Extent& extent) { return extent.live.end <= group.nest.kernels.begin; });
    for (; !waiting.empty() && waiting.back().live.begin < group.nest.kernels.end; waiting.pop_back()) {
      const auto lower = [](const Extent& a, const Extent& b) { return a.bytes.begin < b.bytes.begin; };
      alive.insert(std::upper_bound(alive.begin(), alive.end(), waiting.back(), lower), waiting.back());
    }
    taken.clear();
    for (const Extent& extent : alive) taken.push_back(extent.bytes);
    // Loads are aligned, and the pieces of a buffer need not be.
    for (Range& range : taken)
      range = {RoundDown(range.begin, target::kAlignment), RoundUp(range.end, target::kAlignment)};
    free.push_back(FreeSpace::Around(taken, sram));
  }
  return free;
}

// For the end of each group: up to how many cycles ahead the flash should be, for the groups after it not to wait.
std::vector<int64_t> WantedLeads(const Arrangement& arrangement, const std::vector<FreeSpace>& free) {
  const Analysis& analysis = arrangement.residence->analysis;
  std::vector<int64_t> leads(free.size());
  for (size_t index = free.size(); index-- > 1;) {
    const Group& group = arrangement.route.groups[index];
    if (analysis.graph->kernels[group.nest.kernels.begin].engine == packing::Engine::kCpu) continue;
    const KernelCosts& costs = analysis.costs;
    int64_t busy = group.cost.busy_cycles;
    int64_t load = group.cost.loadable_cycles;
    if (const TileCost* slice = group.members[0].cost; !group.nest.slide && slice != nullptr) {
      const int64_t depth = analysis.graph->kernels[group.nest.kernels.begin].shape.c;
      busy = std::max(slice->buffered.cycles * depth / slice->situation.tile.c,
                      costs.ReadCycles(tuning::kKernelCommandBytes));
      load = costs.MoveCycles(slice->weight_bytes * depth / slice->situation.tile.c);
    } else {
      busy -= std::min(busy, group.cost.flash_cycles - load);
    }
    const int64_t later = std::min(leads[index], costs.MoveCycles(free[index].TotalBytes()));
    leads[index - 1] = std::max(group.nest.slide ? load : load / tuning::kHiddenLoadParts, load - busy + later);
  }
  return leads;
}

// The distinct weights that steps need.
class BlobTable {
 public:
  explicit BlobTable(const Analysis& analysis) : analysis_(analysis) {}

  void Name(TileStep& step) {
    Compute& compute = step.compute;
    const packing::Kernel& kernel = analysis_.graph->kernels[compute.kernel.index];
    if (kernel.filter == nullptr) return;
    const int64_t first = kernel.first_channel + compute.box.begin.c;
    const Range channels{first, first + compute.box.size.c};
    const FilterInfo& info = analysis_.costs.filter(analysis_.costs.FilterOf(compute.kernel));
    const weights::Traversal& traversal = step.cost->traversal;
    const int64_t all_bytes =
        step.cost->LikelyBytes(static_cast<double>(channels.size()) / static_cast<double>(step.cost->situation.tile.c));
    if (!info.scales_differ) {
      compute.weights.blob = Intern({info.filter, channels, traversal, weights::Parts::kBoth}, all_bytes);
      return;
    }
    const int64_t scale_bytes = RoundUp(channels.size() * target::kScaleRecordBytes, target::kAlignment);
    compute.weights.blob = Intern({info.filter, channels, traversal, weights::Parts::kWeights},
                                  std::max(target::kAlignment, all_bytes - scale_bytes));
    compute.scales.blob = Intern({kernel.filter, channels, traversal, weights::Parts::kScales}, scale_bytes);
  }

  // An estimate, until they are encoded.
  int64_t SizeOf(BlobId blob) const { return sizes_[blob.index]; }

  StatusOr<std::vector<Blob>> Encode(const Context& context) {
    MARKEB_ASSIGN_OR_RETURN(std::vector<Blob> blobs, analysis_.memo.Encode(keys_, context));
    for (size_t index = 0; index < blobs.size(); ++index) sizes_[index] = std::ssize(blobs[index]->bytes);
    return blobs;
  }

 private:
  BlobId Intern(const BlobKey& key, int64_t size_bytes) {
    const auto [entry, is_new] = ids_.emplace(key, BlobId{static_cast<int32_t>(keys_.size())});
    if (is_new) {
      keys_.push_back(key);
      sizes_.push_back(size_bytes);
    }
    return entry->second;
  }

  const Analysis& analysis_;
  std::vector<BlobKey> keys_;
  std::vector<int64_t> sizes_;
  std::map<BlobKey, BlobId> ids_;
};

// What all the streams of a plan share.
struct Stage {
  const Arrangement& arrangement;
  Analysis& analysis;
  std::vector<FreeSpace> free;
  std::vector<int64_t> wanted_leads;
  BlobTable blobs;

  const packing::Kernel& KernelOf(const TileStep& step) const {
    return analysis.graph->kernels[step.compute.kernel.index];
  }
  bool Slides(const TileStep& step) const { return arrangement.route.groups[step.group].nest.slide.has_value(); }
  bool SharesFilter(const TileStep& step) const {
    const FilterId filter = analysis.costs.FilterOf(step.compute.kernel);
    return filter.valid() && analysis.costs.filter(filter).users > 1;
  }
  bool MayCutChannels(const TileStep& step) const {
    return KernelOf(step).filter != nullptr && !Slides(step) && !analysis.graph->ReadsBands(step.compute.kernel.index);
  }
  // Slices of a shared filter would each be stored again for every way it is cut.
  bool MayBeSliced(const TileStep& step) const { return MayCutChannels(step) && !SharesFilter(step); }

  // The SRAM that neither the maps of these steps reach, nor the buffers that their route counts on.
  Range Unused(std::span<const TileStep> steps) const {
    Range unused{
        0, analysis.CanBufferWeights() && arrangement.route.tactic.deep_prefetch ? arrangement.capacity_bytes : 0};
    for (const TileStep& step : steps) {
      const Group& group = arrangement.route.groups[step.group];
      const int64_t buffer_bytes = Slides(step) || MayBeSliced(step) ? group.cost.buffers.bytes() : 0;
      const int64_t maps_end = free[step.group].StartOfTop(arrangement.capacity_bytes);
      unused.begin = std::max(unused.begin, std::min(maps_end + buffer_bytes, arrangement.sram_bytes));
    }
    unused.begin = RoundUp(unused.begin, target::kAlignment);
    return unused;
  }
};

// Where only some channels of a shared filter can stay in SRAM, all its users are cut there.
std::vector<TileStep> CutSharedFilters(const Stage& stage, std::span<const TileStep> steps) {
  int64_t room_bytes = stage.Unused(steps).size();
  std::map<FilterId, int64_t> held_channels;
  std::vector<TileStep> result;
  for (const TileStep& step : steps) {
    const int64_t depth = step.compute.box.size.c;
    int64_t held = depth;
    if (stage.SharesFilter(step) && stage.MayCutChannels(step) && stage.KernelOf(step).filter->output_depth == depth) {
      const auto [entry, is_new] = held_channels.emplace(stage.analysis.costs.FilterOf(step.compute.kernel), depth);
      if (is_new) {
        const int64_t bytes = step.cost->LikelyBytes(1);
        const int64_t granule = stage.analysis.costs.SliceGranule(*step.cost);
        if (bytes > room_bytes) entry->second = RoundDown(depth * std::max<int64_t>(0, room_bytes) / bytes, granule);
        room_bytes -= bytes * entry->second / depth;
      }
      held = entry->second;
    }
    if (held == 0 || held == depth) {
      result.push_back(step);
    } else {
      for (const Range channels : {Range{0, held}, Range{held, depth}})
        result.push_back(step.Part(channels, *step.cost, step.buffered));
    }
  }
  return result;
}

// Plays one stream.
class Player {
 public:
  // With `may_slice`, kernels that have no blobs yet get their slices.
  Player(Stage& stage, std::span<const TileStep> steps, bool may_slice)
      : stage_(stage),
        costs_(stage.analysis.costs),
        given_(steps),
        may_slice_(may_slice),
        clock_(stage.analysis, stage.arrangement.route.tactic, stage.free, steps.empty() ? 0 : steps.front().group,
               may_slice) {}

  Status Play(const Context& context) {
    ReserveSharedWeights();
    for (size_t index = 0; index < given_.size(); ++index) {
      if (index % 64 == 0)
        MARKEB_RETURN_IF_ERROR(context.Progress("prefetch", static_cast<double>(index) / given_.size()));
      const TileStep& step = given_[index];
      clock_.Enter(step.group);
      if (stage_.Slides(step) && (index == 0 || given_[index - 1].group != step.group)) ReserveForCascade(index);
      LoadTables(step);
      if (!may_slice_ || !stage_.MayBeSliced(step)) {
        Serve(step, index);
        continue;
      }
      for (const Slice& slice :
           ChooseSlices(stage_.analysis, step.compute.kernel, *step.cost, stage_.wanted_leads[step.group], clock_)) {
        TileStep part = step.Part(slice.channels, *slice.cost, slice.buffered);
        stage_.blobs.Name(part);
        Serve(std::move(part), index);
      }
    }
    return OkStatus();
  }

  std::vector<TileStep> TakeTiles() { return std::move(played_); }

  void Finish(Prefetched& result) {
    std::vector<Step>& steps = result.steps.emplace_back();
    std::ranges::stable_sort(loads_, {}, &Placed::position);
    auto load = loads_.begin();
    for (int index = 0; index < std::ssize(played_); ++index) {
      for (; load != loads_.end() && load->position == index; ++load) steps.push_back(std::move(load->step));
      steps.emplace_back(std::move(played_[index].compute));
    }
    result.loaded.insert(result.loaded.end(), loaded_.begin(), loaded_.end());
  }

 private:
  // Weights with a place in SRAM that several steps read.
  struct Held {
    Gap gap;
    size_t last_use = 0;  // Among the given steps.
    bool loaded = false;
  };
  struct Placed {
    int position = 0;
    Step step;
  };

  int64_t SizeOf(BlobId blob) const { return stage_.blobs.SizeOf(blob); }

  void Hold(BlobId blob, const Gap& gap, size_t last_use) {
    held_[blob] = {gap, last_use};
    clock_.Reserve(gap.bytes);
  }

  void ReserveSharedWeights() {
    std::map<BlobId, std::pair<size_t, size_t>> uses;
    for (size_t index = 0; index < given_.size(); ++index) {
      const BlobId weights = given_[index].compute.weights.blob;
      if (weights.valid()) uses.emplace(weights, std::pair(index, index)).first->second.second = index;
    }
    Range unused = stage_.Unused(given_);
    for (const auto& [weights, steps] : uses) {
      if (given_[steps.first].group == given_[steps.second].group || SizeOf(weights) > unused.size()) continue;
      Hold(weights, {{unused.end - SizeOf(weights), unused.end}}, steps.second);
      unused.end -= SizeOf(weights);
    }
  }

  void ReserveForCascade(size_t first) {
    std::vector<BlobId> wanted;
    size_t last = first;
    for (size_t index = first; index < given_.size() && given_[index].group == given_[first].group; last = index++) {
      const TileStep& step = given_[index];
      if (!step.buffered || step.compute.box.size.h == stage_.KernelOf(step).shape.h) continue;
      for (const BlobId blob : {step.compute.weights.blob, step.compute.scales.blob}) {
        if (blob.valid() && !held_.contains(blob) && std::ranges::count(wanted, blob) == 0) wanted.push_back(blob);
      }
    }
    // Each by itself can set out sooner. But the allocation left one gap for them all.
    const Clock::Mark before = clock_.Save();
    const auto hold_alone = [&](BlobId blob) {
      const std::optional<Gap> gap = clock_.FindGap(SizeOf(blob));
      if (gap) Hold(blob, *gap, last);
      return gap.has_value();
    };
    if (std::ranges::all_of(wanted, hold_alone)) return;
    clock_.WindBack(before);
    for (const BlobId blob : wanted) held_.erase(blob);
    while (!wanted.empty()) {
      int64_t size_bytes = 0;
      for (const BlobId blob : wanted) size_bytes += SizeOf(blob);
      if (const std::optional<Gap> gap = clock_.FindGap(size_bytes)) {
        int64_t offset = gap->bytes.begin;
        for (const BlobId blob : wanted) {
          Hold(blob, {{offset, offset + SizeOf(blob)}, gap->from_step}, last);
          offset += SizeOf(blob);
        }
        return;
      }
      // They came out larger than estimated.
      wanted.erase(std::ranges::min_element(wanted, {}, [&](BlobId blob) { return SizeOf(blob); }));
    }
  }

  void LoadTables(const TileStep& step) {
    const target::Npu& npu = stage_.analysis.target.npu;
    const packing::Kernel& kernel = stage_.KernelOf(step);
    if (kernel.stage == nullptr) return;
    if (npu.TablesShareShram() && target::TableBytes(npu, kernel.stage->lookup) == 0)
      tables_.Destroy(clock_.next_step());
    const auto load = [&](const OutputStage& stage) {
      const int64_t size_bytes = target::TableBytes(npu, stage.lookup);
      if (size_bytes == 0) return;
      if (const std::optional<TableSlots::Place> place = tables_.Use(stage, size_bytes, clock_.next_step())) {
        const int position = clock_.StartTable(size_bytes, std::min(place->from_step, clock_.next_step()));
        loads_.push_back({position, TableLoad{&stage, place->bytes.begin, step.compute.kernel}});
      }
    };
    load(*kernel.stage);
    for (const packing::Link& link : kernel.links) load(*link.stage);
  }

  void Start(const Transfer& transfer, BlobId blob, KernelId user, KernelId last_user) {
    clock_.Start(transfer);
    if (transfer.joins_previous) {
      std::get<Load>(loads_.back().step).blobs.push_back(blob);
    } else {
      const Address to{stage_.arrangement.residence->sram_region(), transfer.gap.bytes.begin};
      loads_.push_back({transfer.position, Load{{blob}, to, user}});
    }
    const KernelId beside = transfer.position < std::ssize(played_) ? played_[transfer.position].compute.kernel : user;
    const auto [first, last] = std::minmax({user, beside, last_user});
    loaded_.push_back({blob, user, transfer.gap.bytes, {first.index, last.index + 1}});
  }

  // Loads a blob for the next step, unless it is held already, no gap is free or `worthwhile` refuses the time at which
  // it would arrive. The bytes that the step is the last to read join `released`.
  void Provide(BlobUse& use, KernelId user, std::vector<Range>& released, auto worthwhile) {
    use.loaded.reset();
    if (!use.blob.valid() || !stage_.analysis.CanBufferWeights()) return;
    Range bytes;
    if (const auto found = held_.find(use.blob); found != held_.end()) {
      Held& held = found->second;
      bytes = held.gap.bytes;
      if (!std::exchange(held.loaded, true))
        Start(clock_.PlanInto(held.gap), use.blob, user, given_[held.last_use].compute.kernel);
    } else {
      const std::optional<Transfer> transfer = clock_.Plan(SizeOf(use.blob));
      if (!transfer || !worthwhile(transfer->arrival)) return;
      Start(*transfer, use.blob, user, user);
      bytes = released.emplace_back(transfer->gap.bytes);
      clock_.Reserve(bytes);
    }
    use.loaded = {stage_.arrangement.residence->sram_region(), bytes.begin};
  }

  void Serve(TileStep step, size_t index) {
    Compute& compute = step.compute;
    const Duration direct = step.cost->direct.Times(step.share);
    const Duration buffered = step.cost->buffered.Times(step.share);
    const bool repeats = !played_.empty() && played_.back().compute.kernel == compute.kernel;
    const int64_t command_bytes = CommandBytes(stage_.KernelOf(step), repeats);
    std::vector<Range> released;
    Provide(compute.weights, compute.kernel, released, [&](int64_t arrival) {
      if (stage_.MayBeSliced(step)) return step.buffered;
      // Holding up the next load for a cycle costs half as much as ending a cycle later.
      const int64_t direct_end = clock_.EndOfNext(direct, command_bytes) + clock_.BlockedCycles(direct, 0) / 2;
      const int64_t load_cycles = costs_.LoadCycles(SizeOf(compute.weights.blob) + tuning::kLoadCommandBytes);
      return clock_.EndOfNext(buffered, command_bytes + tuning::kLoadCommandBytes, arrival) +
                 std::min(load_cycles, clock_.BlockedCycles(direct, 0) + 2 * tuning::kLoadCommandBytes) / 2 <
             direct_end;
    });
    const bool is_loaded = compute.weights.loaded.has_value();
    Provide(compute.scales, compute.kernel, released, [&](int64_t arrival) {
      return is_loaded && (step.cost->weight_reads > 1 || clock_.EndOfNext(buffered, command_bytes, arrival) ==
                                                              clock_.EndOfNext(buffered, command_bytes));
    });
    const bool reads_flash = compute.weights.blob.valid() && !is_loaded;
    clock_.Run(reads_flash ? direct : buffered, command_bytes);

    for (const Range& bytes : released) clock_.Release(bytes);
    std::erase_if(held_, [&](const auto& entry) {
      if (entry.second.last_use > index) return false;
      clock_.Release(entry.second.gap.bytes);
      return true;
    });
    played_.push_back(std::move(step));
  }

  Stage& stage_;
  const KernelCosts& costs_;
  const std::span<const TileStep> given_;
  const bool may_slice_;
  Clock clock_;
  TableSlots tables_;
  std::map<BlobId, Held> held_;

  std::vector<TileStep> played_;
  std::vector<Placed> loads_;
  std::vector<LoadedWeights> loaded_;
};

StatusOr<std::vector<TileStep>> Sliced(Stage& stage, std::span<const TileStep> whole, const Context& context) {
  std::vector<TileStep> steps = CutSharedFilters(stage, whole);
  bool may_slice = false;
  for (TileStep& step : steps) {
    may_slice |= stage.MayBeSliced(step);
    if (!stage.MayBeSliced(step)) stage.blobs.Name(step);
  }
  if (!may_slice) return steps;
  Player player(stage, steps, /*may_slice=*/true);
  MARKEB_RETURN_IF_ERROR(player.Play(context));
  return player.TakeTiles();
}

}  // namespace

StatusOr<Prefetched> Prefetch(const Arrangement& arrangement, const Context& context) {
  Analysis& analysis = arrangement.residence->analysis;
  MARKEB_ASSIGN_OR_RETURN(const std::vector<TileStep> whole, Unroll(arrangement, context));
  MARKEB_ASSIGN_OR_RETURN(std::vector<FreeSpace> free,
                          FreeInEachGroup(arrangement, {0, arrangement.capacity_bytes}, context));
  std::vector<int64_t> wanted_leads = WantedLeads(arrangement, free);
  Stage stage{arrangement, analysis, std::move(free), std::move(wanted_leads), BlobTable(analysis)};

  std::vector<std::vector<TileStep>> streams;
  auto begin = whole.begin();
  for (const packing::Segment& segment : analysis.graph->segments) {
    const auto end = std::find_if(
        begin, whole.end(), [&](const TileStep& step) { return step.compute.kernel.index >= segment.kernels.end; });
    MARKEB_ASSIGN_OR_RETURN(streams.emplace_back(),
                            Sliced(stage, {std::to_address(begin), static_cast<size_t>(end - begin)}, context));
    begin = end;
  }

  Prefetched result;
  MARKEB_ASSIGN_OR_RETURN(result.blobs, stage.blobs.Encode(context));
  for (const std::vector<TileStep>& steps : streams) {
    Player player(stage, steps, /*may_slice=*/false);
    MARKEB_RETURN_IF_ERROR(player.Play(context));
    player.Finish(result);
  }
  return result;
}

}  // namespace markeb::schedule
