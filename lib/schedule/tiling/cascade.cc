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
    demand.carried |= high[round + 1] > low[round];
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
double Cascade::Advance(const Sweep& sweep, std::vector<int32_t>& done) {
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

Cascade::Track& Cascade::Touch(const OperandSweep& sweep, const std::vector<int32_t>& done, bool reads) {
  Track& track = Open(sweep.storage);
  for (int round = 0; round <= rounds_; ++round) {
    const int32_t before = done[std::min(round + 1, rounds_)];
    const int32_t end = sweep.touched_to[done[round]];
    if (before < done[0]) track.low[round] = std::min(track.low[round], sweep.pending_from[before]);
    track.high[round] = std::max(track.high[round], end);
    if (reads) track.wanted[round] = std::max(track.wanted[round], end);
  }
  return track;
}

void Cascade::Prepend() {
  const Sweep& sweep = SweepOf(--kernels_.begin);
  if (std::ssize(done_) < kernels_.size()) done_.emplace_back();
  std::vector<int32_t>& done = done_[kernels_.size() - 1];
  const double pace = Advance(sweep, done);
  rounds_ = std::max(rounds_, static_cast<int>(done.size()) - 1);
  done.resize(rounds_ + 1, 0);

  ++Touch(sweep.write, done, /*reads=*/false).writers;
  for (const OperandSweep& read : sweep.reads) {
    Track& track = Touch(read, done, /*reads=*/true);
    track.last_reader = std::max(track.last_reader, kernels_.begin);
    track.lines_per_round =
        std::max(track.lines_per_round, read.lines_per_band > 0 ? pace * read.lines_per_band : kAtOnce);
  }
}

Range Cascade::BandsIn(Time kernel, int round) const {
  const std::vector<int32_t>& done = done_[kernels_.end - 1 - kernel];
  return round + 1 < std::ssize(done) ? Range{done[round + 1], done[round]} : Range{};
}

std::optional<Box> Cascade::TileIn(Time kernel, int round) const {
  const Range bands = BandsIn(kernel, round);
  if (bands.empty()) return std::nullopt;
  return SweepOf(kernel).BoxOf(liveness_.graph.kernels[kernel].shape, bands);
}

Tiles Cascade::TilesOf(Time kernel) const {
  Tiles tiles{0, liveness_.graph.kernels[kernel].shape};
  int64_t most_bands = 0;
  for (int round = 0; round < rounds_; ++round) {
    const Range bands = BandsIn(kernel, round);
    tiles.count += bands.empty() ? 0 : 1;
    most_bands = std::max(most_bands, bands.size());
  }
  int64_t& lines = Along(tiles.largest, slide_.axis);
  lines = std::min(lines, most_bands * SweepOf(kernel).band_lines);
  return tiles;
}

}  // namespace markeb::schedule
