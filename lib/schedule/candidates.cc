#include "schedule/candidates.h"

#include <algorithm>
#include <bit>

namespace markeb::schedule {
namespace {

constexpr int64_t kAlways = std::numeric_limits<int64_t>::max();

// Bands of the last kernel in each round. Below 1 it idles in some rounds, so that the kernels before a stride can
// take shorter stripes.
constexpr double kPaces[] = {0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256};
constexpr double kMostRounds = 130;
constexpr int kManyKernels = 400;
// With maps in the arena, cascades are there to save traffic, and neither the last bytes nor the last cut matter.
constexpr double kMostRoundsWithSpills = 33;
constexpr int kLongestWithSpills = 16;
constexpr int64_t kSmallBufferBytes = 5120;
constexpr int64_t kOneBlockPixels = 32;

class Finder {
 public:
  Finder(const Setting& setting, RowMaps& maps, int64_t most_bytes)
      : setting_(setting), maps_(maps), most_bytes_(most_bytes), cascade_(setting, maps) {}

  StatusOr<Candidates> Run(const Context& context) {
    const int count = setting_.kernel_count();
    for (int kernel = 0; kernel < count; ++kernel) {
      if (kernel % 64 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0));
      unstriped_.push_back(UnstripedBytes(kernel));
      found_.unstriped_bytes = std::max(found_.unstriped_bytes, unstriped_.back());
      found_.plain_bytes = std::max(found_.plain_bytes, RoundUp(ComfortableBytes(kernel), target::kAlignment));
    }
    if (setting_.options.force_stripe_rows) {
      AddForced();
    } else {
      floor_bytes_ = Floor();
      for (int last = 0; last < count; ++last) {
        MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0.5 * last / count));
        found_.all.push_back({last, last, -1, unstriped_[last], kAlways});
        AddStriped(last);
      }
    }
    FindSmallest();
    return std::move(found_);
  }

 private:
  bool OnNpu(int kernel) const { return setting_.graph.kernels[kernel].engine == packing::Engine::kNpu; }

  // The cascade as it stands, as a member of the next trial.
  Candidate Current(int last, int64_t pointless_from_bytes) const {
    const std::optional<Reuse> reuse = cascade_.BestReuse();
    const int64_t saved = reuse && setting_.SramBytes(reuse->input) > 0 ? reuse->saved_bytes : 0;
    return {cascade_.first(),
            last,
            static_cast<int>(found_.trials.size()),
            cascade_.SramBytes() - saved,
            pointless_from_bytes,
            reuse && reuse->in_place ? 0 : saved};
  }

  int64_t UnstripedBytes(int kernel) {
    if (!OnNpu(kernel)) return setting_.SramAcross(kernel + 1) + setting_.SramFreedBy(kernel);
    cascade_.Start(kernel, maps_.Of(kernel, Direction::kTopDown).bands);
    return Current(kernel, kAlways).sram_bytes;
  }

  // In one piece, and with room for some weights.
  int64_t ComfortableBytes(int index) const {
    const packing::Kernel& kernel = setting_.graph.kernels[index];
    if (kernel.filter == nullptr) return unstriped_[index];
    const int64_t channel_bytes = std::ssize(kernel.filter->values) / kernel.filter->output_depth * 9 / 8 + 16;
    // A map of several blocks reads its weights several times, so it needs room for a few thin slices of them.
    const int64_t slices = kernel.shape.h * kernel.shape.w > kOneBlockPixels ? 3 * kBrickDepth * channel_bytes : 0;
    return unstriped_[index] +
           std::min(kernel.shape.c * channel_bytes, std::max({unstriped_[index] / 4, kSmallBufferBytes, slices}));
  }

  // No plan needs less than this: a cascade has to end somewhere.
  int64_t Floor() const {
    int64_t floor = setting_.SramAcross(0);
    for (int kernel = 0; kernel < setting_.kernel_count(); ++kernel) {
      int64_t least = kAlways;
      for (int first = setting_.EarliestInCascade(kernel); first <= kernel; ++first) {
        least = std::min(least, setting_.SramAcross(first));
      }
      floor = std::max(floor, OnNpu(kernel) ? least : unstriped_[kernel]);
    }
    return std::max(floor, setting_.SramAcross(setting_.kernel_count()));
  }

  // For each first kernel, counted back from `last`: the SRAM from which a cascade is pointless, or 0 if it always is.
  std::vector<int64_t> UsefulStarts(int last) const {
    std::vector<int64_t> useful;
    int64_t narrowest_inside = kAlways;
    int64_t heaviest = 0;
    const int earliest =
        std::max(setting_.EarliestInCascade(last), setting_.spills() ? last + 1 - kLongestWithSpills : 0);
    for (int first = last; first >= earliest; --first) {
      heaviest = std::max(heaviest, ComfortableBytes(first));
      const StorageId output = setting_.graph.kernels[first].output().storage;
      const bool spilled = setting_.IsSpilled(output) && setting_.life(output).last_use <= last;
      if (first < last && spilled) heaviest = kAlways;
      // Where less crosses than at either end, and none of it through the arena, two cascades do as well as one.
      const bool can_cut = narrowest_inside <= std::min(setting_.BytesAcross(first), setting_.BytesAcross(last + 1));
      useful.push_back(can_cut || heaviest < floor_bytes_ - floor_bytes_ / 8 ? 0 : heaviest);
      if (setting_.SpilledAcross(first) == 0)
        narrowest_inside = std::min(narrowest_inside, setting_.BytesAcross(first));
    }
    while (!useful.empty() && useful.back() == 0) useful.pop_back();
    return useful;
  }

  bool Skips(double pace, int32_t bands) const {
    if (bands / pace > (setting_.spills() ? kMostRoundsWithSpills : kMostRounds)) return true;
    if (pace < 1) return setting_.spills();
    return (setting_.spills() || setting_.kernel_count() > kManyKernels) &&
           !std::has_single_bit(static_cast<uint32_t>(pace));
  }

  void AddStriped(int last) {
    if (!OnNpu(last) || !setting_.options.cascade || floor_bytes_ > most_bytes_) return;
    const std::vector<int64_t> useful = UsefulStarts(last);
    const int32_t bands = maps_.Of(last, Direction::kTopDown).bands;
    if (useful.empty() || bands == 1) return;
    for (const double pace : kPaces) {
      if (2 * pace > bands + 1) break;
      if (!Skips(pace, bands)) AddTrial(last, pace, useful);
    }
  }

  void AddTrial(int last, double pace, const std::vector<int64_t>& useful) {
    size_t kept = 0;
    int64_t heaviest = 0;
    for (size_t length = 1; length <= useful.size(); ++length) {
      length == 1 ? cascade_.Start(last, pace) : cascade_.Prepend();
      const int first = cascade_.first();
      heaviest = std::max(heaviest, unstriped_[first]);
      if (cascade_.ring_bytes() > (setting_.spills() ? most_bytes_ : std::min(most_bytes_, found_.unstriped_bytes)))
        break;
      // A pace below 1 helps only if it slows a kernel that would do several bands at once.
      if (useful[length - 1] == 0 || (pace < 1 && cascade_.fastest_pace() <= 0.5)) continue;
      const Candidate candidate = Current(last, useful[length - 1]);
      if (candidate.sram_bytes > most_bytes_ || (candidate.sram_bytes >= heaviest && useful[length - 1] != kAlways))
        continue;
      found_.all.push_back(candidate);
      kept = length;
    }
    if (kept > 0) Keep(pace, last, kept);
  }

  void Keep(double pace, int last, size_t length) {
    Trial trial{pace};
    for (size_t i = 0; i < length; ++i) trial.stripes.push_back(cascade_.StripesOf(last - static_cast<int>(i)));
    trial.ring_layouts.resize(length);
    for (const Ring& ring : cascade_.rings()) {
      const size_t position = last - setting_.life(ring.storage).first_write;
      if (position < length) trial.ring_layouts[position] = ring.layout;
    }
    found_.trials.push_back(std::move(trial));
  }

  void AddForced() {
    for (int last = setting_.kernel_count() - 1; last >= 0; last = found_.all.back().first - 1) {
      if (!OnNpu(last)) {
        found_.all.push_back({last, last, -1, unstriped_[last], kAlways});
        continue;
      }
      // A last kernel with one band would let the whole cascade run in one round.
      const RowMap& map = maps_.Of(last, Direction::kTopDown);
      const auto pace =
          static_cast<double>(std::clamp<int64_t>(*setting_.options.force_stripe_rows / map.band_rows, 1, map.bands));
      const int first = map.bands == 1 ? last : setting_.EarliestInCascade(last);
      cascade_.Start(last, pace);
      cascade_.GrowTo(first);
      found_.all.push_back(Current(last, kAlways));
      Keep(pace, last, last - first + 1);
    }
    std::reverse(found_.all.begin(), found_.all.end());
  }

  int64_t Bottleneck(bool with_overlap) const {
    std::vector<int64_t> until(setting_.kernel_count() + 1, kAlways);
    until[0] = setting_.SramAcross(0);
    for (const Candidate& candidate : found_.all) {
      int64_t& best = until[candidate.last + 1];
      best = std::min(
          best, std::max(until[candidate.first], candidate.sram_bytes + (with_overlap ? 0 : candidate.overlap_bytes)));
    }
    return until.back();
  }

  void FindSmallest() {
    found_.smallest_bytes = Bottleneck(true);
    found_.unoverlapped_bytes = Bottleneck(false);
    found_.unstriped_bytes = std::max(found_.unstriped_bytes, found_.smallest_bytes);
    found_.plain_bytes = std::max(found_.plain_bytes, found_.smallest_bytes);
  }

  const Setting& setting_;
  RowMaps& maps_;
  const int64_t most_bytes_;
  Cascade cascade_;
  Candidates found_;
  std::vector<int64_t> unstriped_;
  int64_t floor_bytes_ = 0;
};

}  // namespace

StatusOr<Candidates> FindCandidates(const Setting& setting, RowMaps& maps, int64_t most_bytes, const Context& context) {
  return Finder(setting, maps, most_bytes).Run(context);
}

}  // namespace markeb::schedule
