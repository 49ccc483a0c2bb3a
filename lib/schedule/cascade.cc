#include "schedule/cascade.h"

#include <algorithm>
#include <cmath>

#include "packing/footprint.h"

namespace markeb::schedule {
namespace {

// The pace of a kernel whose readers want everything at once.
constexpr double kAtOnce = 1e9;

int32_t WholeBands(double bands) { return static_cast<int32_t>(std::ceil(std::min(bands, kAtOnce) - 1e-6)); }

}  // namespace

void Cascade::Start(int last, double pace, Direction direction) {
  for (size_t i = 0; i < track_count_; ++i) slots_[tracks_[i].storage.index] = -1;
  track_count_ = 0;
  direction_ = direction;
  first_ = last + 1;
  last_ = last;
  rounds_ = 1;
  pace_ = pace;
  fastest_pace_ = 0;
  rings_.clear();
  whole_bytes_ = setting_.SramAcross(last + 1);
  carried_bytes_ = 0;
  emptied_bytes_.clear();
  Prepend();
}

void Cascade::GrowTo(int first) {
  while (first_ > first) Prepend();
}

Cascade::Track& Cascade::TrackOf(StorageId storage) {
  int& slot = slots_[storage.index];
  if (slot < 0) {
    slot = static_cast<int>(track_count_++);
    if (tracks_.size() < track_count_) tracks_.emplace_back();
    Track& track = tracks_[slot];
    track.storage = storage;
    track.demand.assign(1, 0);
    track.low.assign(1, kNoRow);
    track.high.assign(1, 0);
    track.rows_per_round = 0;
    track.last_reader = -1;
    track.writers = 0;
  }
  Track& track = tracks_[slot];
  if (track.low.size() <= static_cast<size_t>(rounds_)) {
    const int32_t at_start = track.low.back();
    track.demand.resize(rounds_ + 1, 0);
    track.low.resize(rounds_ + 1, at_start);
    track.high.resize(rounds_ + 1, 0);
  }
  return track;
}

// Fills `done` for the first kernel, and returns its pace.
double Cascade::Advance(const RowMap& map, std::vector<int32_t>& done) {
  const Track& output = TrackOf(map.write.storage);
  done.clear();
  if (output.last_reader < 0) {
    // Nothing here waits for it, so it keeps step with the last kernel.
    const double pace = pace_ * map.bands / maps_.Of(last_, direction_).bands;
    for (int round = 0; done.empty() || done.back() > 0; ++round) {
      done.push_back(std::max(0, map.bands - WholeBands(round * pace)));
    }
    return pace;
  }
  const double pace = map.write.rows_per_band > 0 ? output.rows_per_round / map.write.rows_per_band : kAtOnce;
  const int32_t most = std::max(1, WholeBands(pace));
  const bool needed_later = setting_.life(output.storage).last_use > last_;
  done.push_back(needed_later ? map.bands : map.BandsToComplete(output.demand[0]));
  // A burst of demand is spread over the rounds before it, which keeps the rings further up short.
  for (int round = 1; done.back() > 0; ++round) {
    const int32_t demanded = round < rounds_ ? map.BandsToComplete(output.demand[round]) : 0;
    done.push_back(std::max(demanded, done.back() - most));
  }
  return pace;
}

void Cascade::Touch(const Sweep& sweep, const std::vector<int32_t>& done, bool reads) {
  Track& track = TrackOf(sweep.storage);
  for (int round = 0; round <= rounds_; ++round) {
    const int32_t before = done[std::min(round + 1, rounds_)];
    const int32_t end = sweep.touched_to[done[round]];
    if (before < done[0]) track.low[round] = std::min(track.low[round], sweep.pending_from[before]);
    track.high[round] = std::max(track.high[round], end);
    if (reads) track.demand[round] = std::max(track.demand[round], end);
  }
}

void Cascade::Prepend() {
  const RowMap& map = maps_.Of(--first_, direction_);
  const size_t position = last_ - first_;
  if (done_.size() <= position) done_.emplace_back();
  std::vector<int32_t>& done = done_[position];
  const double pace = Advance(map, done);
  rounds_ = std::max(rounds_, static_cast<int>(done.size()) - 1);
  done.resize(rounds_ + 1, 0);
  if (pace < kAtOnce) fastest_pace_ = std::max(fastest_pace_, pace);

  Touch(map.write, done, false);
  ++TrackOf(map.write.storage).writers;
  for (const Sweep& read : map.reads) {
    Touch(read, done, true);
    Track& track = TrackOf(read.storage);
    track.last_reader = std::max(track.last_reader, first_);
    track.rows_per_round = std::max(track.rows_per_round, read.rows_per_band > 0 ? pace * read.rows_per_band : kAtOnce);
  }
  whole_bytes_ += setting_.SramFreedBy(first_);
  emptied_bytes_.push_back(0);
  ConsiderRing(map.write.storage);
}

Range Cascade::LiveRows(StorageId storage, int round) const {
  const Track& track = Existing(storage);
  const size_t index = std::min<size_t>(round, track.low.size() - 1);
  return {track.low[index], track.high[index]};
}

Ring Cascade::Measure(StorageId storage) const {
  const Track& track = Existing(storage);
  Ring ring{.storage = storage, .rows = 1, .emptied = true};
  for (size_t round = 0; round + 1 < track.low.size(); ++round) {
    ring.rows = std::max<int64_t>(ring.rows, int64_t{track.high[round]} - track.low[round]);
    if (track.high[round + 1] > track.low[round]) ring.emptied = false;
  }
  // A ring that was planned top-down to wrap still does so bottom-up.
  if (!ring.emptied || direction_ == Direction::kBottomUp) ring.rows = maps_.RingRows(storage, ring.rows);
  return ring;
}

void Cascade::ConsiderRing(StorageId id) {
  const packing::Storage& storage = setting_.graph.storage(id);
  const Lifetime& life = setting_.life(id);
  if (storage.role != packing::Role::kInternal || life.first_write != first_ || life.last_use > last_) return;
  Ring ring = Measure(id);
  // Only bricks can wrap within one operation.
  const bool wraps = !ring.emptied && ring.rows > 1;
  if (wraps && !storage.bricks_allowed) return;
  ring.layout = wraps ? Layout::kBricks : setting_.PreferredLayout(id, setting_.sram_region());
  ring.size_bytes = RoundUp(ring.rows * storage.RowBytes(ring.layout), target::kAlignment);
  if (ring.size_bytes > setting_.WholeBytes(id)) return;

  rings_.push_back(ring);
  whole_bytes_ -= setting_.SramBytes(id);
  if (!ring.emptied) carried_bytes_ += ring.size_bytes;
  for (int kernel = first_; ring.emptied && kernel <= life.last_use; ++kernel)
    emptied_bytes_[last_ - kernel] += ring.size_bytes;
}

int64_t Cascade::SramBytes() const {
  return whole_bytes_ + carried_bytes_ + *std::max_element(emptied_bytes_.begin(), emptied_bytes_.end());
}

Range Cascade::BandsIn(int kernel, int round) const {
  const std::vector<int32_t>& done = done_[last_ - kernel];
  return static_cast<size_t>(round) + 1 < done.size() ? Range{done[round + 1], done[round]} : Range{};
}

Stripes Cascade::StripesOf(int kernel) const {
  Stripes stripes;
  for (int round = 0; round < rounds_; ++round) {
    const Range bands = BandsIn(kernel, round);
    stripes.count += bands.empty() ? 0 : 1;
    stripes.most_rows = std::max(stripes.most_rows, static_cast<int32_t>(bands.size()));
  }
  const int64_t rows = stripes.most_rows * maps_.Of(kernel, direction_).band_rows;
  stripes.most_rows = static_cast<int32_t>(std::min(rows, setting_.graph.kernels[kernel].shape.h));
  return stripes;
}

bool Cascade::WritesWhereItReads(StorageId input, StorageId output) const {
  const packing::PackedGraph& graph = setting_.graph;
  const int writer = setting_.life(output).first_write;
  if (Existing(input).last_reader != writer || Existing(output).writers != 1) return false;
  const packing::Storage& from = graph.storage(input);
  const packing::Storage& to = graph.storage(output);
  if (from.size_bytes != to.size_bytes || setting_.place(input).layout != setting_.place(output).layout) return false;
  if (setting_.place(input).layout == Layout::kBricks && from.shape != to.shape) return false;
  const packing::Kernel& kernel = graph.kernels[writer];
  for (size_t operand = 0; operand < kernel.inputs.size(); ++operand) {
    packing::View view = kernel.inputs[operand].view;
    if (view.storage != input) continue;
    // In known streams, a chain overwrites only what its elementwise links read.
    if (operand == 0 && !kernel.links.empty() && !IsElementwise(kernel.function)) return false;
    if (!packing::IsPointwise(kernel, operand) || SizeOf(view.type) != SizeOf(kernel.output().type)) return false;
    view.storage = output;
    view.type = kernel.output().type;
    if (view != kernel.output()) return false;
  }
  return true;
}

Reuse Cascade::ReuseOf(StorageId input, StorageId output) const {
  const int64_t input_row = setting_.graph.storage(input).RowBytes(setting_.place(input).layout);
  const int64_t output_row = setting_.graph.storage(output).RowBytes(setting_.place(output).layout);
  // With `read_first`, a round's reads are over before its writes begin.
  const auto lead = [&](bool read_first) {
    int64_t bytes = 0;
    for (int round = read_first ? 1 : 0; round < rounds_; ++round) {
      const int64_t needed_from = LiveRows(input, round - (read_first ? 1 : 0)).begin;
      if (needed_from != kNoRow)
        bytes = std::max(bytes, LiveRows(output, round).end * output_row - needed_from * input_row);
    }
    return bytes;
  };
  Reuse reuse{input, output};
  reuse.in_place = WritesWhereItReads(input, output) && lead(true) == 0;
  if (!reuse.in_place) reuse.lead_bytes = lead(Existing(input).last_reader < setting_.life(output).first_write);
  const int64_t input_bytes = setting_.WholeBytes(input);
  const int64_t output_bytes = setting_.WholeBytes(output);
  reuse.saved_bytes = std::min(input_bytes, output_bytes - RoundUp(reuse.lead_bytes, target::kAlignment));
  return reuse;
}

std::optional<Reuse> Cascade::BestReuse() const {
  std::optional<Reuse> best;
  for (size_t o = 0; o < track_count_; ++o) {
    const StorageId output = tracks_[o].storage;
    if (setting_.life(output).first_write < first_ || setting_.life(output).last_use <= last_) continue;
    for (size_t i = 0; i < track_count_; ++i) {
      const StorageId input = tracks_[i].storage;
      const int region = setting_.place(input).region;
      if (tracks_[i].writers > 0 || setting_.life(input).last_use > last_ || region != setting_.place(output).region)
        continue;
      if (best && std::min(setting_.WholeBytes(input), setting_.WholeBytes(output)) < best->saved_bytes) continue;
      const Reuse reuse = ReuseOf(input, output);
      if (!reuse.in_place && (!setting_.options.overlap || region != setting_.sram_region() || rounds_ == 1)) continue;
      if (reuse.saved_bytes + (reuse.in_place ? 1 : 0) > (best ? best->saved_bytes : 0)) best = reuse;
    }
  }
  return best;
}

}  // namespace markeb::schedule
