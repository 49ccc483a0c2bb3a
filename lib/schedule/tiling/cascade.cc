#include "schedule/tiling/cascade.h"

#include <algorithm>
#include <cmath>

namespace markeb::schedule {
namespace {

// The pace of a kernel whose readers want everything at once.
constexpr double kAtOnce = 1e9;

// The paces of earlier kernels are products of any number of ratios, so they are not kept exactly. They only smooth
// the work: what readers want is counted in whole lines.
int32_t WholeBands(double bands) { return static_cast<int32_t>(std::ceil(std::min(bands, kAtOnce) - 1e-6)); }

}  // namespace

Range Cascade::Track::LiveLines(size_t round) const {
  round = std::min(round, low.size() - 1);
  return {low[round], high[round]};
}

Demand Cascade::Track::Measure() const {
  Demand demand;
  for (size_t round = 0; round + 1 < low.size(); ++round) {
    demand.lines = std::max(demand.lines, int64_t{high[round]} - low[round]);
    demand.carried |= !in_bundle && high[round + 1] > low[round];
  }
  return demand;
}

void Cascade::Reset(Time end, const Slide& slide) {
  for (const Track& track : tracks()) slots_[track.storage.index] = kNoSlot;
  track_count_ = 0;
  kernels_ = {end, end};
  slide_ = slide;
  rounds_ = 1;
}

Cascade::Track& Cascade::Open(StorageId storage) {
  int& slot = slots_[storage.index];
  if (slot == kNoSlot) {
    slot = static_cast<int>(track_count_++);
    if (tracks_.size() < track_count_) tracks_.emplace_back();
    Track& track = tracks_[slot];
    track.storage = storage;
    track.wanted.assign(1, 0);
    track.low.assign(1, kNoLine);
    track.high.assign(1, 0);
    track.lines_per_round = 0;
    track.last_reader = kBeforeStart;
    track.writers = 0;
    track.in_bundle = false;
  }
  Track& track = tracks_[slot];
  if (std::ssize(track.low) <= rounds_) {
    const int32_t at_start = track.low.back();
    track.wanted.resize(rounds_ + 1, 0);
    track.low.resize(rounds_ + 1, at_start);
    track.high.resize(rounds_ + 1, 0);
  }
  return track;
}

// Fills `done` for the first kernel, and returns its pace.
double Cascade::Advance(const Sweep& sweep, Stage& stage) {
  std::vector<int32_t>& done = stage.done;
  const Track& output = Open(sweep.write.storage);
  done.clear();
  if (output.last_reader == kBeforeStart) {
    // Nothing here waits for it, so it keeps step with the last kernel.
    const double pace =
        static_cast<double>(slide_.pace.bands) / slide_.pace.rounds * sweep.bands / SweepOf(kernels_.end - 1).bands;
    for (int round = 0; done.empty() || done.back() > 0; ++round) {
      done.push_back(std::max(0, sweep.bands - WholeBands(round * pace)));
    }
    return pace;
  }
  const double pace = sweep.write.lines_per_band > 0 ? output.lines_per_round / sweep.write.lines_per_band : kAtOnce;
  const int32_t most = std::max(1, WholeBands(pace));
  const bool needed_later = liveness_.Of(output.storage).last_use >= kernels_.end;
  done.push_back(needed_later ? sweep.bands : sweep.BandsToComplete(output.wanted[0]));
  // A burst of demand is spread over the rounds before it, which keeps the rings further up short.
  for (int round = 1; done.back() > 0; ++round) {
    const int32_t wanted = round < rounds_ ? sweep.BandsToComplete(output.wanted[round]) : 0;
    done.push_back(std::max(wanted, done.back() - most));
  }
  return pace;
}

// The same inside a bundle, where it makes just what its one reader needs. It fills `from` too.
double Cascade::Repeat(const Sweep& sweep, Stage& stage) {
  Track& output = Open(sweep.write.storage);
  output.in_bundle = true;
  stage.from.resize(rounds_ + 1);
  stage.done.resize(rounds_ + 1);
  for (int round = 0; round <= rounds_; ++round) {
    stage.done[round] = sweep.BandsToComplete(output.wanted[round]);
    stage.from[round] = output.low[round] == kNoLine ? sweep.bands : sweep.BandsToComplete(output.low[round] + 1) - 1;
  }
  return sweep.write.lines_per_band > 0 ? output.lines_per_round / sweep.write.lines_per_band : kAtOnce;
}

Cascade::Track& Cascade::Touch(const OperandSweep& sweep, const Stage& stage, bool reads) {
  const std::vector<int32_t>& done = stage.done;
  Track& track = Open(sweep.storage);
  for (int round = 0; round <= rounds_; ++round) {
    const int32_t before = stage.from[round];
    const int32_t end = sweep.touched_to[done[round]];
    if (before < done[0]) track.low[round] = std::min(track.low[round], sweep.pending_from[before]);
    track.high[round] = std::max(track.high[round], end);
    if (reads) track.wanted[round] = std::max(track.wanted[round], end);
  }
  return track;
}

void Cascade::Prepend() {
  const Sweep& sweep = SweepOf(--kernels_.begin);
  if (std::ssize(stages_) < kernels_.size()) stages_.emplace_back();
  Stage& stage = stages_[kernels_.size() - 1];
  const Time first = kernels_.begin;
  const bool in_bundle = kernels_.size() > 1 && BundleOf(first + 1).kernels.begin <= first;
  stage.bundle = in_bundle ? BundleOf(first + 1) : BundleEndingAt(liveness_, first, slide_);
  const double pace = in_bundle ? Repeat(sweep, stage) : Advance(sweep, stage);
  if (!in_bundle) {
    rounds_ = std::max(rounds_, static_cast<int>(stage.done.size()) - 1);
    stage.done.resize(rounds_ + 1, 0);
    stage.from.assign(stage.done.begin() + 1, stage.done.end());
    stage.from.push_back(0);
  }

  ++Touch(sweep.write, stage, /*reads=*/false).writers;
  for (const OperandSweep& read : sweep.reads) {
    Track& track = Touch(read, stage, /*reads=*/true);
    track.last_reader = std::max(track.last_reader, kernels_.begin);
    track.lines_per_round =
        std::max(track.lines_per_round, read.lines_per_band > 0 ? pace * read.lines_per_band : kAtOnce);
  }
}

Range Cascade::BandsIn(Time kernel, int round) const {
  const auto bands = [&](const Stage& stage) {
    return round < std::ssize(stage.done) ? Range{stage.from[round], stage.done[round]} : Range{};
  };
  // A bundle rests when its last kernel does.
  return bands(StageOf(BundleOf(kernel).kernels.end - 1)).empty() ? Range{} : bands(StageOf(kernel));
}

std::optional<Box> Cascade::TileIn(Time kernel, int round) const {
  const Range bands = BandsIn(kernel, round);
  if (bands.empty()) return std::nullopt;
  return SweepOf(kernel).BoxOf(liveness_.graph.kernels[kernel].shape, bands);
}

Tiles Cascade::TilesOf(Time kernel) const {
  Tiles tiles{0, liveness_.graph.kernels[kernel].shape};
  int64_t most_bands = 0;
  int64_t all_bands = 0;
  for (int round = 0; round < rounds_; ++round) {
    const Range bands = BandsIn(kernel, round);
    if (bands.empty()) continue;
    ++tiles.count;
    all_bands += bands.size();
    most_bands = std::max(most_bands, bands.size());
  }
  int64_t& lines = Along(tiles.largest, slide_.axis);
  tiles.elements = tiles.largest.Elements() * all_bands / SweepOf(kernel).bands;
  lines = std::min(lines, most_bands * SweepOf(kernel).band_lines);
  if (const Bundle& bundle = BundleOf(kernel); bundle.kernels.size() > 1) {
    tiles.count *= CeilDiv(tiles.largest.c, bundle.channels);
    tiles.largest.c = bundle.channels;
  }
  return tiles;
}

}  // namespace markeb::schedule
