#include "schedule/place/prefetch.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "cost/envelope.h"
#include "schedule/place/free_space.h"
#include "schedule/tuning.h"

namespace markeb::schedule {
namespace {

using tuning::kStepCommandBytes;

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

// Steps are counted from the start of the segment. Nothing in SRAM survives from another one.
class SegmentPrefetcher {
 public:
  SegmentPrefetcher(const Residence& residence, const Unrolled& unrolled, std::span<const TileStep> steps,
                    const std::vector<FreeSpace>& free, Range unused, std::vector<LoadedWeights>& loaded)
      : analysis_(residence.analysis),
        costs_(analysis_.costs),
        region_(residence.sram_region()),
        unrolled_(unrolled),
        steps_(steps),
        free_(free),
        unused_(unused),
        loaded_(loaded),
        loads_before_(steps.size()),
        computes_(steps.size()) {}

  StatusOr<std::vector<Step>> Run(const Context& context) {
    for (int step = 0; step < Count(); ++step) computes_[step] = steps_[step].compute;
    if (analysis_.CanBufferWeights() && analysis_.options.deep_prefetch) KeepSharedWeights();
    for (int step = 0; step < Count(); ++step) {
      if (step % 256 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("prefetch", static_cast<double>(step) / Count()));
      if (step == 0 || steps_[step].group != steps_[step - 1].group) StartGroup(step);
      Serve(step);
    }
    std::vector<Step> result;
    for (int step = 0; step < Count(); ++step) {
      result.insert(result.end(), loads_before_[step].begin(), loads_before_[step].end());
      result.emplace_back(std::move(computes_[step]));
    }
    return result;
  }

 private:
  struct Gap {
    int64_t offset = 0;
    int from_step = 0;  // No step from this one on touches it.
  };
  // Weights with a place in SRAM that several steps read.
  struct Held {
    Gap gap;
    int last_step = 0;
    bool loaded = false;
  };
  struct Taken {
    Range bytes;
    int last_step = 0;
  };
  struct Issue {
    int position = 0;  // Before this step.
    int64_t end = 0;
  };

  int Count() const { return static_cast<int>(steps_.size()); }
  const packing::Kernel& KernelOf(int step) const {
    return analysis_.graph->kernels[steps_[step].compute.kernel.index];
  }
  int64_t SizeOf(BlobId blob) const { return std::ssize(unrolled_.blobs[blob.index]->bytes); }
  int64_t EndOf(int step) const { return step < 0 ? 0 : ends_[step]; }

  // Weights that several groups use, such as an unrolled LSTM's, stay in the SRAM that no plan buffer reaches.
  void KeepSharedWeights() {
    std::map<BlobId, Range> uses;
    for (int step = 0; step < Count(); ++step) {
      const BlobId weights = steps_[step].compute.weights.blob;
      if (weights.valid()) uses.emplace(weights, Range{step, step}).first->second.end = step;
    }
    for (const auto& [weights, steps] : uses) {
      if (steps_[steps.begin].group == steps_[steps.end].group || SizeOf(weights) > unused_.size()) continue;
      held_[weights] = {{unused_.begin, 0}, static_cast<int>(steps.end)};
      Occupy({unused_.begin, unused_.begin + SizeOf(weights)}, static_cast<int>(steps.end));
      unused_.begin += SizeOf(weights);
    }
  }

  void Occupy(Range bytes, int last_step) {
    const auto sooner = [](int step, const Taken& taken) { return step < taken.last_step; };
    taken_.insert(std::upper_bound(taken_.begin(), taken_.end(), last_step, sooner), {bytes, last_step});
  }

  // The weights that a cascade holds share one gap, as they did in the allocation.
  void StartGroup(int first) {
    previous_group_start_ = std::exchange(group_start_, first);
    std::vector<BlobId> wanted;
    int last = first;
    for (int step = first; step < Count() && steps_[step].group == steps_[first].group; last = step++) {
      const Compute& compute = steps_[step].compute;
      const bool striped = compute.box.size.h < KernelOf(step).shape.h;
      for (const BlobId blob : {compute.weights.blob, compute.scales.blob}) {
        if (!blob.valid() || !steps_[step].member->buffered || !striped || IsHeld(blob, step)) continue;
        if (std::find(wanted.begin(), wanted.end(), blob) == wanted.end()) wanted.push_back(blob);
      }
    }
    while (!wanted.empty()) {
      int64_t size_bytes = 0;
      for (const BlobId weights : wanted) size_bytes += SizeOf(weights);
      if (std::optional<Gap> gap = FindGap(first, size_bytes)) {
        Occupy({gap->offset, gap->offset + size_bytes}, last);
        for (const BlobId weights : wanted) {
          held_[weights] = {*gap, last};
          gap->offset += SizeOf(weights);
        }
        return;
      }
      // They came out larger than estimated.
      wanted.erase(
          std::min_element(wanted.begin(), wanted.end(), [&](BlobId a, BlobId b) { return SizeOf(a) < SizeOf(b); }));
    }
  }

  bool IsHeld(BlobId weights, int step) const {
    const auto held = held_.find(weights);
    return held != held_.end() && step <= held->second.last_step;
  }

  // A gap that is free until the end of `use`'s group, from as early as is any help.
  std::optional<Gap> FindGap(int use, int64_t size_bytes) const {
    int wanted_from =
        static_cast<int>(std::upper_bound(ends_.begin(), ends_.end(), flash_free_ - latency_) - ends_.begin());
    if (!analysis_.options.deep_prefetch)
      wanted_from = std::max(wanted_from, use == group_start_ ? previous_group_start_ : use - 1);
    FreeSpace space = free_[steps_[use].group];
    auto taken = taken_.rbegin();
    std::optional<Gap> gap;
    for (int from = use, changes = 0; changes < tuning::kLookBack; --from) {
      bool changed = from == use;
      if (from < use && steps_[from].group != steps_[from + 1].group) {
        space.Intersect(free_[steps_[from].group]);
        changed = true;
      }
      for (; taken != taken_.rend() && taken->last_step >= from; ++taken, changed = true) space.Take(taken->bytes);
      if (changed) {
        const std::optional<int64_t> offset = space.Find(size_bytes);
        if (!offset) break;
        gap = {*offset};
        ++changes;
      }
      gap->from_step = from;
      if (from <= wanted_from) break;
    }
    return gap;
  }

  Issue PlanLoad(const Gap& gap, BlobId weights, int use) const {
    // After the step that it runs beside, so that waiting for the gap does not drain the pipeline.
    int position = std::clamp(gap.from_step + 1, last_position_, use);
    // The command reader stops at a load until the engine has room for it. The kernels must have work meanwhile.
    const int64_t earlier = std::ssize(load_ends_) - cost::DmasInFlight(analysis_.target.npu);
    const int64_t accepted = earlier >= 0 ? load_ends_[earlier] : 0;
    while (position < use && EndOf(position - 1) < accepted) ++position;
    const auto issue = [&] {
      const int64_t start = std::max({accepted, EndOf(gap.from_step - 1), EndOf(position - 3)});
      return Issue{position, std::max(start + latency_, flash_free_) + costs_.LoadCycles(SizeOf(weights)) - latency_};
    };
    // A table is loaded by the same engine, and would queue behind these weights.
    for (auto table = std::lower_bound(table_steps_.begin(), table_steps_.end(), position); table != table_steps_.end();
         ++table) {
      if (*table < use && issue().end > EndOf(*table - 1)) position = *table + 1;
    }
    return issue();
  }

  void AddLoad(BlobId weights, const Gap& gap, const Issue& issue, int use, int last_use) {
    const Compute& compute = steps_[use].compute;
    loads_before_[issue.position].push_back({weights, {region_, gap.offset}, compute.kernel});
    last_position_ = issue.position;
    flash_free_ = issue.end;
    load_ends_.push_back(issue.end);
    reader_free_ += costs_.ReadCycles(tuning::kLoadCommandBytes);
    const auto [first, last] =
        std::minmax({compute.kernel, steps_[issue.position].compute.kernel, steps_[last_use].compute.kernel});
    loaded_.push_back({compute.kernel, {gap.offset, gap.offset + SizeOf(weights)}, {first.index, last.index + 1}});
  }

  void NoteTable(int step) {
    const OutputStage* stage = KernelOf(step).stage;
    if (stage == nullptr || stage->lookup == Lookup::kNone) return;
    // A cascade's tables stay loaded after its first rounds, unless other operations destroy them.
    const bool is_new = !std::exchange(table_seen_[steps_[step].compute.kernel], true);
    if (is_new || analysis_.target.npu.TablesShareShram()) table_steps_.push_back(step);
  }

  // Loads a blob for `step`, unless it is held already, no gap is free or `worthwhile` refuses the time it would
  // arrive. Returns that time.
  int64_t Provide(BlobUse& use, int step, auto worthwhile) {
    if (!use.blob.valid() || !analysis_.CanBufferWeights()) return 0;
    if (IsHeld(use.blob, step)) {
      Held& held = held_[use.blob];
      use.loaded = {region_, held.gap.offset};
      if (std::exchange(held.loaded, true)) return 0;
      AddLoad(use.blob, held.gap, PlanLoad(held.gap, use.blob, step), step, held.last_step);
      return flash_free_;
    }
    const std::optional<Gap> gap = FindGap(step, SizeOf(use.blob));
    if (!gap) return 0;
    const Issue issue = PlanLoad(*gap, use.blob, step);
    if (!worthwhile(issue.end)) return 0;
    AddLoad(use.blob, *gap, issue, step, step);
    Occupy({gap->offset, gap->offset + SizeOf(use.blob)}, step);
    use.loaded = {region_, gap->offset};
    return issue.end;
  }

  // Decides where the step's weights come from, and works out when it ends.
  void Serve(int step) {
    const TileCost& cost = *steps_[step].member->cost;
    const auto scaled = [&](int64_t cycles) {
      return static_cast<int64_t>(static_cast<double>(cycles) * steps_[step].share);
    };
    // The reader is at most two operations ahead.
    reader_free_ = std::max(reader_free_, EndOf(step - 3)) + costs_.ReadCycles(kStepCommandBytes);
    const int64_t start = std::max(EndOf(step - 1), reader_free_);
    const int64_t direct_flash_end = std::max(flash_free_, start) + scaled(cost.direct.flash_cycles);
    const int64_t direct_end = std::max(start + scaled(cost.direct.cycles), direct_flash_end);
    const auto buffered_end = [&](int64_t ready) { return std::max(start, ready) + scaled(cost.buffered.cycles); };

    Compute& compute = computes_[step];
    // Freeing the flash sooner is worth half as much as ending sooner: the next load can start.
    int64_t ready = Provide(compute.weights, step, [&](int64_t arrival) {
      const int64_t issued = reader_free_ + costs_.ReadCycles(tuning::kLoadCommandBytes);
      return 2 * buffered_end(std::max(arrival, issued)) + arrival + costs_.FetchCycles(kStepCommandBytes) <
             2 * direct_end + direct_flash_end;
    });
    const bool buffered = compute.weights.loaded.has_value();
    ready = std::max(ready, Provide(compute.scales, step, [&](int64_t arrival) {
                       return buffered && (cost.weight_reads > 1 || arrival <= std::max(start, ready));
                     }));
    if (compute.weights.blob.valid() && !buffered) {
      // No later load can be done before the flash has served this step.
      ends_.push_back(direct_end);
      flash_free_ = direct_flash_end;
    } else {
      ends_.push_back(buffered_end(std::max(ready, reader_free_)));
      flash_free_ += scaled(cost.buffered.flash_cycles);
    }
    flash_free_ += costs_.FetchCycles(kStepCommandBytes);
    NoteTable(step);
  }

  const Analysis& analysis_;
  const KernelCosts& costs_;
  const int region_;
  const Unrolled& unrolled_;
  const std::span<const TileStep> steps_;
  const std::vector<FreeSpace>& free_;
  Range unused_;
  std::vector<LoadedWeights>& loaded_;

  std::vector<std::vector<Load>> loads_before_;
  std::vector<Compute> computes_;
  std::vector<int64_t> ends_;  // Of the steps timed so far.
  std::vector<Taken> taken_;   // By last step.
  std::map<BlobId, Held> held_;
  std::map<KernelId, bool> table_seen_;
  std::vector<int> table_steps_;
  std::vector<int64_t> load_ends_;
  const int64_t latency_ = costs_.LoadCycles(0);
  int64_t flash_free_ = 0;
  int64_t reader_free_ = 0;
  int last_position_ = 0;
  int group_start_ = 0;
  int previous_group_start_ = 0;
};

}  // namespace

StatusOr<Prefetched> Prefetch(const Arrangement& arrangement, const Unrolled& unrolled, const Context& context) {
  const Range sram{0, arrangement.capacity_bytes};
  MARKEB_ASSIGN_OR_RETURN(const std::vector<FreeSpace> free, FreeInEachGroup(arrangement, sram, context));
  Prefetched result;
  auto begin = unrolled.steps.begin();
  for (const packing::Segment& segment : arrangement.residence->graph.segments) {
    const auto end = std::find_if(begin, unrolled.steps.end(), [&](const TileStep& step) {
      return step.compute.kernel.index >= segment.kernels.end;
    });
    SegmentPrefetcher prefetcher(*arrangement.residence, unrolled,
                                 {std::to_address(begin), static_cast<size_t>(end - begin)}, free,
                                 {arrangement.sram_bytes, sram.end}, result.loaded);
    MARKEB_ASSIGN_OR_RETURN(result.steps.emplace_back(), prefetcher.Run(context));
    begin = end;
  }
  return result;
}

}  // namespace markeb::schedule
