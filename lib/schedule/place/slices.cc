#include "schedule/place/slices.h"

#include <algorithm>
#include <utility>

#include "schedule/tuning.h"

namespace markeb::schedule {
namespace {

class Slicer {
 public:
  Slicer(Analysis& analysis, KernelId kernel, const TileCost& whole, int64_t wanted_lead, Clock& clock)
      : costs_(analysis.costs),
        kernel_(kernel),
        situation_(whole.situation),
        depth_(analysis.graph->kernels[kernel.index].shape.c),
        first_command_bytes_(schedule::CommandBytes(analysis.graph->kernels[kernel.index])),
        repeat_command_bytes_(schedule::CommandBytes(analysis.graph->kernels[kernel.index], /*repeats=*/true)),
        clock_(clock),
        start_(clock.Save()),
        start_time_(clock.now()),
        room_bytes_(analysis.CanBufferWeights() ? clock.RoomBytes() : 0),
        wanted_lead_(std::min(wanted_lead, costs_.MoveCycles(room_bytes_))),
        is_followed_(wanted_lead > 0) {}

  std::vector<Slice> Run() {
    for (const target::WeightFormat format : costs_.FormatsOf(kernel_)) {
      situation_.format = format;
      direct_ = &CostOf(depth_, /*buffered=*/false);
      OfferRestFromFlash(0);
      TryDepths();
      if (has_waited_ && clock_.loads_leave_bandwidth()) TryHeadsFromFlash();
      if (clock_.tactic().plain_weights) break;
    }
    return std::move(best_);
  }

 private:
  const TileCost& CostOf(int64_t depth, bool buffered) {
    Situation situation = situation_;
    situation.tile.c = depth;
    situation.weights_in_sram = buffered;
    return costs_.Of(kernel_, situation);
  }

  void TryDepths() {
    const int64_t granule = costs_.SliceGranule(*direct_) * (clock_.tactic().thick_slices ? 2 : 1);
    int64_t least = INT64_MAX;
    int misses = 0;
    for (int64_t depth = depth_; misses < tuning::kMostSliceMisses; depth = RoundUp(depth / 2, granule)) {
      if (direct_->weight_bytes * depth / depth_ <= room_bytes_) {
        const TileCost& cost = CostOf(depth, /*buffered=*/true);
        const int64_t score = cost.fits ? TrySlicesOf(cost) : INT64_MAX;
        // Thinner slices only add commands to a kernel that waits for nothing.
        if (!has_waited_ && score < INT64_MAX) break;
        misses = score < least || least == INT64_MAX ? 0 : misses + 1;
        least = std::min(least, score);
      }
      if (depth <= granule) break;
    }
  }

  // Where latency limits each reader, the kernel reads its first channels while the DMA fetches the others.
  void TryHeadsFromFlash() {
    const int64_t granule = costs_.SliceGranule(*direct_);
    int64_t tried = 0;
    for (int64_t eighths = 1; eighths < 8; ++eighths) {
      const int64_t head = RoundUp(depth_ * eighths / 8, granule);
      const int64_t rest = depth_ - head;
      if (std::exchange(tried, head) == head || rest <= 0 || direct_->weight_bytes * rest / depth_ > room_bytes_)
        continue;
      const TileCost& cost = CostOf(rest, /*buffered=*/true);
      if (!cost.fits) continue;
      clock_.Run(direct_->direct.Times(static_cast<double>(head) / static_cast<double>(depth_)), CommandBytes());
      slices_.push_back({{0, head}, direct_});
      TrySlicesOf(cost, head);
    }
  }

  // Returns the best score of those that load at least one.
  int64_t TrySlicesOf(const TileCost& cost, int64_t first = 0) {
    const int64_t depth = cost.situation.tile.c;
    int64_t least = INT64_MAX;
    has_waited_ = true;
    for (; first < depth_; first += depth) {
      const Range channels{first, std::min(first + depth, depth_)};
      const double share = static_cast<double>(channels.size()) / static_cast<double>(depth);
      const std::optional<Transfer> transfer = clock_.Plan(cost.LikelyBytes(share));
      if (!transfer) break;
      clock_.Start(*transfer);
      clock_.Reserve(transfer->gap.bytes);
      clock_.Run(cost.buffered.Times(share), CommandBytes());
      clock_.Release(transfer->gap.bytes);
      slices_.push_back({channels, &cost, /*buffered=*/true});
      if (channels.end < depth_) {
        least = std::min(least, OfferRestFromFlash(channels.end));
      } else {
        least = std::min(least, Offer());
        const Duration all = cost.buffered.Times(static_cast<double>(depth_) / static_cast<double>(depth));
        has_waited_ = clock_.now() - start_time_ + Shortfall() > all.cycles + tuning::kKernelCommandBytes;
      }
    }
    clock_.WindBack(start_);
    slices_.clear();
    return least;
  }

  int64_t CommandBytes() const { return slices_.empty() ? first_command_bytes_ : repeat_command_bytes_; }

  int64_t OfferRestFromFlash(int64_t first) {
    const Clock::Mark before = clock_.Save();
    const Duration time = direct_->direct.Times(static_cast<double>(depth_ - first) / static_cast<double>(depth_));
    const int64_t blocked = clock_.BlockedCycles(time, 0);
    clock_.Run(time, CommandBytes());
    // Later loads do not wait for it, but take half of the flash.
    const int64_t overtaking = std::min(blocked, costs_.MoveCycles(room_bytes_) - before.state.lead);
    const int64_t delay = is_followed_ ? std::max<int64_t>(0, blocked + overtaking - time.cycles) : 0;
    slices_.push_back({{first, depth_}, direct_});
    const int64_t score = Offer(delay + time.cycles * clock_.tactic().direct_percent / 100);
    slices_.pop_back();
    clock_.WindBack(before);
    return score;
  }

  int64_t Shortfall() const { return std::max<int64_t>(0, wanted_lead_ - clock_.lead()); }

  int64_t Offer(int64_t delay = 0) {
    const int64_t command_bytes = std::ssize(slices_) * repeat_command_bytes_ +
                                  std::ranges::count_if(slices_, &Slice::buffered) * tuning::kLoadCommandBytes;
    const int64_t score = clock_.now() + delay + Shortfall() * tuning::kLeadEighths / 8 +
                          command_bytes / tuning::kCommandBytesPerCycle +
                          direct_->weight_bytes / tuning::kWeightBytesPerCycle;
    if (score < best_score_) {
      best_score_ = score;
      best_ = slices_;
    }
    return score;
  }

  KernelCosts& costs_;
  const KernelId kernel_;
  Situation situation_;
  const int64_t depth_;
  const int64_t first_command_bytes_;
  const int64_t repeat_command_bytes_;
  Clock& clock_;
  const Clock::Mark start_;
  const int64_t start_time_;
  const int64_t room_bytes_;
  const int64_t wanted_lead_;
  const bool is_followed_;  // By more loads.

  const TileCost* direct_ = nullptr;
  std::vector<Slice> slices_;  // Of the way that is being tried.
  bool has_waited_ = false;
  std::vector<Slice> best_;
  int64_t best_score_ = INT64_MAX;
};

}  // namespace

std::vector<Slice> ChooseSlices(Analysis& analysis, KernelId kernel, const TileCost& whole, int64_t wanted_lead,
                                Clock& clock) {
  return Slicer(analysis, kernel, whole, wanted_lead, clock).Run();
}

}  // namespace markeb::schedule
