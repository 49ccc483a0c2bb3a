#include "schedule/search/candidates.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "schedule/place/working_set.h"
#include "schedule/search/peak.h"
#include "schedule/tuning.h"

namespace markeb::schedule {
namespace {

class Finder {
 public:
  Finder(const Residence& residence, int64_t most_bytes)
      : residence_(residence),
        liveness_(residence.liveness),
        options_(residence.analysis.options),
        most_bytes_(most_bytes),
        set_(residence) {}

  StatusOr<Candidates> Run(const Context& context) {
    Landmarks& marks = found_.landmarks;
    for (Time time = 0; time < liveness_.end(); ++time) {
      if (time % 64 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0));
      unstriped_.push_back(UnstripedBytes(time));
      marks.unstriped_bytes = std::max(marks.unstriped_bytes, unstriped_.back());
      marks.plain_bytes = std::max(marks.plain_bytes, RoundUp(ComfortableBytes(time), target::kAlignment));
    }
    if (options_.force_stripe_rows) {
      AddForced();
    } else {
      floor_bytes_ = Floor();
      for (Time last = 0; last < liveness_.end(); ++last) {
        MARKEB_RETURN_IF_ERROR(
            context.Progress("schedule", 0.5 * static_cast<double>(last) / static_cast<double>(liveness_.end())));
        AddWhole(last);
        AddSlides(last);
      }
      if (options_.cascade && !residence_.spills()) MARKEB_RETURN_IF_ERROR(Deepen(context));
    }
    if (residence_.graph.banded) DropWholeCopiesOfImage();
    SetLandmarks();
    return std::move(found_);
  }

 private:
  bool OnNpu(Time time) const { return residence_.graph.kernels[time].engine == packing::Engine::kNpu; }
  bool CopiesBands(Time time) const {
    return residence_.graph.ReadsBands(time) && residence_.graph.banded->copy.valid();
  }
  const Sweep& RowsOf(Time time) const {
    return residence_.analysis.sweeps.Of(KernelAt(time), Axis::kRows, Direction::kForward);
  }
  Time EarliestWith(Time last) const {
    return options_.cascade ? std::max(liveness_.EarliestInCascade(last), last + 1 - tuning::kLongestCascade) : last;
  }

  // The working set as it stands, with the striping that is kept next.
  Candidate Current(int64_t pointless_from_bytes = kUnlimitedBytes) const {
    const std::optional<Reuse> reuse = set_.BestReuse();
    const int64_t saved = reuse && residence_.SramBytes(reuse->input) > 0 ? reuse->saved_bytes : 0;
    return {.kernels = set_.cascade().kernels(),
            .striping = {static_cast<int32_t>(found_.stripings.size())},
            .sram_bytes = set_.SramBytes() - saved,
            .pointless_from_bytes = pointless_from_bytes};
  }

  int64_t UnstripedBytes(Time time) {
    if (!OnNpu(time)) return residence_.SramAcross(time + 1) + residence_.SramFreedAt(time);
    set_.Play({{time, time + 1}});
    return Current().sram_bytes;
  }

  // In one piece, and with room for some weights.
  int64_t ComfortableBytes(Time time) const {
    const packing::Kernel& kernel = residence_.graph.kernels[time];
    if (kernel.filter == nullptr) return unstriped_[time];
    // Each channel has a scale record too.
    const int64_t channel_bytes =
        std::ssize(kernel.filter->values) / kernel.filter->output_depth * tuning::kMostBitsPerWeight / 8 +
        target::kAlignment;
    const int64_t buffer_bytes = std::max({unstriped_[time] / tuning::kPlainBufferParts, tuning::kPlainBufferBytes,
                                           tuning::kPlainSlices * kBrickDepth * channel_bytes});
    return unstriped_[time] + std::min(kernel.shape.c * channel_bytes, buffer_bytes);
  }

  // No plan needs less than this: a cascade has to start somewhere.
  int64_t Floor() const {
    int64_t floor = std::max(residence_.SramAcross(0), residence_.SramAcross(liveness_.end()));
    for (Time time = 0; time < liveness_.end(); ++time) {
      int64_t least = kUnlimitedBytes;
      for (Time first = EarliestWith(time); first <= time; ++first)
        least = std::min(least, residence_.SramAcross(first));
      floor = std::max(floor, OnNpu(time) ? least : unstriped_[time]);
    }
    return floor;
  }

  // For each first kernel, counted back from `last`: the SRAM from which a cascade is pointless, or 0 if it always is.
  std::vector<int64_t> UsefulStarts(Time last) const {
    std::vector<int64_t> useful;
    int64_t narrowest_inside = kUnlimitedBytes;
    int64_t heaviest = 0;
    const Time earliest = std::max(EarliestWith(last), residence_.spills() ? last + 1 - tuning::kLongestWithSpills : 0);
    for (Time first = last; first >= earliest; --first) {
      heaviest = std::max(heaviest, ComfortableBytes(first));
      // A cascade that keeps a map out of the arena is useful however much SRAM there is.
      const StorageId output = residence_.graph.kernels[first].output().storage;
      if (first < last && residence_.IsSpilled(output) && liveness_.Of(output).last_use <= last)
        heaviest = kUnlimitedBytes;
      // Where less crosses than at either end, and none of it through the arena, two cascades do as well as one.
      const bool can_cut =
          narrowest_inside <= std::min(residence_.BytesAcross(first), residence_.BytesAcross(last + 1));
      useful.push_back(can_cut || heaviest < floor_bytes_ ? 0 : heaviest);
      if (CopiesBands(first) && liveness_.Of(output).last_use <= last) useful.back() = kUnlimitedBytes;
      if (residence_.SpilledAcross(first) == 0)
        narrowest_inside = std::min(narrowest_inside, residence_.BytesAcross(first));
    }
    while (!useful.empty() && useful.back() == 0) useful.pop_back();
    return useful;
  }

  // Each is the shortest that takes as few rounds as one of the tuned paces.
  std::vector<Pace> PacesFor(int32_t bands) const {
    std::vector<Pace> paces;
    for (Pace pace : tuning::kPaces) {
      if (bands == 1 || pace.bands > CeilDiv(bands, 2)) break;
      if (residence_.spills() && !std::has_single_bit(static_cast<uint32_t>(pace.bands))) continue;
      pace.bands = static_cast<int32_t>(CeilDiv(bands, CeilDiv(bands, pace.bands)));
      if (paces.empty() || pace.bands != paces.back().bands || pace.rounds != paces.back().rounds)
        paces.push_back(pace);
    }
    return paces;
  }

  bool Skips(Pace pace, int64_t bands, int64_t map_bytes = 0) const {
    const int64_t rounds = CeilDiv(bands * pace.rounds, pace.bands);
    if (!residence_.spills()) return rounds > tuning::kMostRounds;
    const int64_t needed = 2 * tuning::kStripesInSram * map_bytes / std::max<int64_t>(1, most_bytes_);
    return rounds > std::clamp(needed, tuning::kMostRoundsWithSpills, tuning::kMostRounds) || pace.rounds > 1;
  }

  void AddWhole(Time time) { found_.all.push_back({.kernels = {time, time + 1}, .sram_bytes = unstriped_[time]}); }

  void AddSlides(Time last) {
    if (!OnNpu(last) || !options_.cascade || floor_bytes_ > most_bytes_) return;
    const std::vector<int64_t> useful = UsefulStarts(last);
    const int32_t bands = RowsOf(last).bands;
    if (useful.empty() || bands == 1) return;
    int64_t map_bytes = 0;
    for (Time time = last + 1 - std::ssize(useful); time <= last; ++time)
      map_bytes = std::max(map_bytes, residence_.WholeBytes(residence_.graph.kernels[time].output().storage));
    for (const Pace pace : PacesFor(bands)) {
      if (!Skips(pace, bands, map_bytes)) Grow(last, {Axis::kRows, pace}, useful, most_bytes_);
    }
  }

  Status Deepen(const Context& context) {
    const int64_t shallow_bytes = SmallestBytes(found_.all, residence_);
    const int64_t most_bytes = shallow_bytes + shallow_bytes / tuning::kDeepSpareParts;
    MARKEB_RETURN_IF_ERROR(AddLongSlides(LongStretches(residence_, shallow_bytes), most_bytes, context));
    std::vector<bool> tried(liveness_.end());
    for (int pass = 0; pass < tuning::kSplittingPasses; ++pass) {
      SortByEnd();
      const std::vector<bool> near_peak = NearPeak(found_.all, residence_);
      const size_t known = found_.all.size();
      Time reach = 0;
      for (Time last = 0; last < liveness_.end(); ++last) {
        if (near_peak[last]) reach = last + tuning::kSplittingReach;
        if (last >= reach || tried[last] || !OnNpu(last)) continue;
        MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0.5));
        tried[last] = true;
        AddSplitSlides(last, near_peak, shallow_bytes, most_bytes);
      }
      if (found_.all.size() == known) break;
    }
    SortByEnd();
    return OkStatus();
  }

  void SortByEnd() {
    std::ranges::stable_sort(found_.all, {}, [](const Candidate& each) { return each.kernels.end; });
  }

  // Nested stretches could take quadratic time. So each is tried with its shortest stripes, and only those that then
  // save most get the other paces.
  Status AddLongSlides(const std::vector<Range>& stretches, int64_t most_bytes, const Context& context) {
    std::vector<std::pair<int64_t, Range>> savings;
    int64_t kernels_left = tuning::kLongProbeCover * liveness_.end();
    for (const Range kernels : stretches) {
      if ((kernels_left -= kernels.size()) < 0) break;
      MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0.5));
      const std::vector<Pace> paces = LongPaces(kernels);
      const size_t known = found_.all.size();
      if (!paces.empty()) AddLongSlide(kernels, paces.back(), most_bytes);
      if (found_.all.size() == known) continue;
      const int64_t heaviest = *std::max_element(&unstriped_[kernels.begin], &unstriped_[kernels.end - 1] + 1);
      savings.emplace_back(heaviest - found_.all.back().sram_bytes, kernels);
    }
    std::ranges::stable_sort(savings, std::greater(), [](const auto& each) { return each.first; });
    kernels_left = tuning::kLongStretchCover * liveness_.end();
    for (const auto& [saving, kernels] : savings) {
      if ((kernels_left -= kernels.size()) < 0) break;
      MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0.5));
      const std::vector<Pace> paces = LongPaces(kernels);
      for (size_t i = 0; i + 1 < paces.size(); ++i) AddLongSlide(kernels, paces[i], most_bytes);
    }
    return OkStatus();
  }

  // From the tallest stripes. Each round is dear in commands, so every count of them is there.
  std::vector<Pace> LongPaces(Range kernels) {
    const int32_t bands = RowsOf(kernels.end - 1).bands;
    const int64_t most_rounds = std::min(tuning::kMostLongRounds, tuning::kMostLongTiles / kernels.size());
    std::vector<Pace> paces;
    for (int64_t rounds = 2, known = bands; rounds <= most_rounds; ++rounds) {
      const int64_t pace = CeilDiv(bands, rounds);
      if (pace < std::exchange(known, pace)) paces.push_back({static_cast<int32_t>(pace)});
    }
    return paces;
  }

  void AddLongSlide(Range kernels, Pace pace, int64_t most_bytes) {
    std::vector<int64_t> useful(kernels.size());
    for (Time time = kernels.begin; time < kernels.end; ++time)
      useful.back() = std::max(useful.back(), ComfortableBytes(time));
    Grow(kernels.end - 1, {Axis::kRows, pace}, useful, most_bytes);
  }

  // The bundles that `slide` splits among the `count` kernels up to `last`, by their first kernels.
  std::map<Time, int64_t> SplitBundles(Time last, int64_t count, const Slide& slide) const {
    std::map<Time, int64_t> channels;
    for (Time time = last; time > last - count;) {
      const Bundle bundle = BundleEndingAt(liveness_, time, slide);
      if (bundle.kernels.size() > 1) channels[bundle.kernels.begin] = bundle.channels;
      time = bundle.kernels.begin - 1;
    }
    return channels;
  }

  void AddSplitSlides(Time last, const std::vector<bool>& near_peak, int64_t shallow_bytes, int64_t most_bytes) {
    const std::vector<int64_t> useful = UsefulStarts(last);
    const int32_t bands = RowsOf(last).bands;
    std::vector<Pace> paces = {{bands}};
    for (const Pace pace : PacesFor(bands)) {
      if (!Skips(pace, bands)) paces.push_back(pace);
    }
    std::set<std::map<Time, int64_t>> tried = {{}};
    const auto add = [&](Slide slide, const std::vector<int64_t>& starts) {
      if (!tried.insert(SplitBundles(last, std::ssize(starts), slide)).second) return;
      for (const Pace pace : paces) {
        slide.pace = pace;
        Grow(last, slide, starts, most_bytes);
      }
    };
    for (const int64_t parts : tuning::kSplitParts) {
      const Slide slide{.split_above_bytes = shallow_bytes / parts};
      add(slide, useful);
      // Some bundles gain only at the start.
      const std::map<Time, int64_t> anywhere = SplitBundles(last, std::ssize(useful), slide);
      for (int64_t length = 2; length <= std::ssize(useful); ++length) {
        Slide starting = slide;
        const Time first = *(starting.start = last + 1 - length);
        if (!near_peak[first] || useful[length - 1] == 0 || anywhere.contains(first) ||
            !SplitBundles(last, length, starting).contains(first))
          continue;
        std::vector<int64_t> only(length);
        only.back() = useful[length - 1];
        add(starting, only);
      }
    }
  }

  // Adds the slide of each length that ends at `last`, within `most_bytes`.
  void Grow(Time last, const Slide& slide, const std::vector<int64_t>& useful, int64_t most_bytes) {
    const int64_t most_carried_bytes =
        residence_.spills() ? most_bytes : std::min(most_bytes, found_.landmarks.unstriped_bytes);
    int64_t longest = 0;
    int64_t heaviest = 0;
    // Without a bundle, a slide that may split one has been tried already.
    bool is_new = !slide.split_above_bytes;
    set_.Reset(last + 1, slide);
    for (const int64_t pointless_from_bytes : useful) {
      set_.Prepend();
      const Time first = set_.cascade().kernels().begin;
      const Range bundle = set_.cascade().BundleOf(first).kernels;
      is_new |= bundle.size() > 1;
      heaviest = std::max(heaviest, unstriped_[first]);
      if (set_.carried_bytes() > most_carried_bytes) break;
      if (pointless_from_bytes == 0 || !is_new || bundle.begin < first) continue;
      const Candidate candidate = Current(pointless_from_bytes);
      const bool saves = candidate.sram_bytes < heaviest || pointless_from_bytes == kUnlimitedBytes;
      if (candidate.sram_bytes > most_bytes || !saves) continue;
      found_.all.push_back(candidate);
      longest = candidate.kernels.size();
    }
    if (longest > 0) KeepStriping(longest);
  }

  void KeepStriping(int64_t length) {
    const Time last = set_.cascade().kernels().end - 1;
    Striping& striping = found_.stripings.emplace_back(Striping{set_.cascade().slide()});
    for (int64_t i = 0; i < length; ++i) striping.from_last.push_back({set_.cascade().TilesOf(last - i)});
    for (const RingNeed& ring : set_.rings()) {
      const int64_t position = last - liveness_.Of(ring.storage).first_write;
      if (position < length) striping.from_last[position].ring = ring.layout;
    }
  }

  void AddForced() {
    for (Time last = liveness_.end() - 1; last >= 0; last = found_.all.back().kernels.begin - 1) {
      if (!OnNpu(last)) {
        AddWhole(last);
        continue;
      }
      const Sweep& rows = RowsOf(last);
      const Pace pace{
          static_cast<int32_t>(std::clamp<int64_t>(*options_.force_stripe_rows / rows.band_lines, 1, rows.bands))};
      // A last kernel with one band would let the whole cascade run in one round.
      const Time first = rows.bands == 1 ? last : EarliestWith(last);
      set_.Reset(last + 1, {.pace = pace, .split_above_bytes = options_.force_split_above_bytes});
      const Cascade& cascade = set_.cascade();
      while (cascade.kernels().begin > first ||
             cascade.kernels().begin > cascade.BundleOf(cascade.kernels().begin).kernels.begin)
        set_.Prepend();
      found_.all.push_back(Current());
      KeepStriping(cascade.kernels().size());
    }
    std::reverse(found_.all.begin(), found_.all.end());
  }

  // Unless there is no other way.
  void DropWholeCopiesOfImage() {
    const Time copier = residence_.graph.banded->reader;
    if (!CopiesBands(copier)) return;
    const auto copies = [&](const Candidate& each) { return each.kernels.Meets({copier, copier + 1}); };
    const auto has_ring = [&](const Candidate& each) {
      return each.striping.valid() &&
             found_.stripings[each.striping.index].from_last[each.kernels.end - 1 - copier].ring;
    };
    if (std::ranges::none_of(found_.all, [&](const Candidate& each) { return copies(each) && has_ring(each); })) return;
    std::erase_if(found_.all, [&](const Candidate& each) { return copies(each) && !has_ring(each); });
    for (Candidate& each : found_.all) {
      if (copies(each)) each.pointless_from_bytes = kUnlimitedBytes;
    }
  }

  void SetLandmarks() {
    Landmarks& marks = found_.landmarks;
    marks.smallest_bytes = SmallestBytes(found_.all, residence_);
    found_.near_peak = NearPeak(found_.all, residence_);
    marks.unstriped_bytes = std::max(marks.unstriped_bytes, marks.smallest_bytes);
    marks.plain_bytes = std::max(marks.plain_bytes, marks.smallest_bytes);
    marks.roomy_bytes = marks.unstriped_bytes;
    // Each channel has a scale record, and each filter some padding.
    for (const FilterInfo& info : residence_.analysis.costs.filters())
      marks.roomy_bytes += std::ssize(info.filter->values) * tuning::kRoomyWeightEighths / 8 +
                           target::kAlignment * (info.filter->output_depth + 8);
    marks.roomy_bytes = RoundUp(marks.roomy_bytes, target::kAlignment);
  }

  const Residence& residence_;
  const Liveness& liveness_;
  const Options& options_;
  const int64_t most_bytes_;
  WorkingSet set_;
  Candidates found_;
  std::vector<int64_t> unstriped_;  // For each kernel.
  int64_t floor_bytes_ = 0;
};

}  // namespace

StatusOr<Candidates> FindCandidates(const Residence& residence, int64_t most_bytes, const Context& context) {
  return Finder(residence, most_bytes).Run(context);
}

}  // namespace markeb::schedule
