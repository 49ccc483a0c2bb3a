#include "schedule/place/working_set.h"

#include <algorithm>
#include <tuple>

#include "packing/footprint.h"
#include "schedule/place/bands.h"

namespace markeb::schedule {

void WorkingSet::Reset(Time end, const Slide& slide) {
  cascade_.Reset(end, slide);
  rings_.clear();
  whole_bytes_ = residence_.SramAcross(end);
  carried_bytes_ = 0;
  emptied_bytes_.clear();
}

void WorkingSet::Prepend() {
  cascade_.Prepend();
  const Time first = cascade_.kernels().begin;
  whole_bytes_ += residence_.SramFreedAt(first);
  emptied_bytes_.push_back(0);
  ConsiderRing(residence_.graph.kernels[first].output().storage);
}

void WorkingSet::Play(const Nest& nest) {
  const Sweep& last = residence_.analysis.sweeps.Of(KernelAt(nest.kernels.end - 1), Axis::kRows, Direction::kForward);
  Reset(nest.kernels.end, nest.slide.value_or(Slide{.pace = {last.bands}}));
  while (cascade_.kernels() != nest.kernels) Prepend();
}

Demand WorkingSet::DemandOf(StorageId storage) const {
  Demand demand = cascade_.TrackOf(storage).Measure();
  // A ring that was planned to wrap going forward still does so going backward.
  if (demand.carried || cascade_.slide().direction == Direction::kBackward)
    demand.lines = residence_.analysis.sweeps.RingRows(storage, demand.lines);
  return demand;
}

Range WorkingSet::WithinRound(StorageId storage) const {
  const Lifetime& life = liveness_.Of(storage);
  return cascade_.BundleOf(life.first_write).kernels.Joined(cascade_.BundleOf(life.last_use).kernels);
}

void WorkingSet::ConsiderRing(StorageId id) {
  const packing::Storage& storage = residence_.graph.storage(id);
  const Lifetime& life = liveness_.Of(id);
  const auto [first, end] = cascade_.kernels();
  if (storage.role != packing::Role::kInternal || life.first_write != first || life.last_use >= end) return;
  const Demand demand = DemandOf(id);
  const bool in_bundle = cascade_.TrackOf(id).in_bundle;
  // Only bricks can wrap within one operation.
  const bool wraps = demand.carried && demand.lines > 1;
  const int64_t channels = in_bundle ? cascade_.BundleOf(first).channels : storage.shape.c;
  const bool needs_bricks = channels < storage.shape.c || (wraps && !residence_.analysis.sweeps.IsUsedRowByRow(id));
  if (needs_bricks && !storage.bricks_allowed) return;
  const Layout layout = needs_bricks ? Layout::kBricks : residence_.PreferredLayout(id, residence_.sram_region());
  const int64_t size_bytes = RoundUp(demand.lines * storage.RowBytes(layout, channels), target::kAlignment);
  // The copy of a banded image must never be whole, whatever its padding takes.
  const bool is_image = residence_.graph.banded && residence_.graph.banded->copy == id;
  if (is_image ? demand.lines >= storage.shape.h : size_bytes > residence_.WholeBytes(id) && !in_bundle) return;

  RingNeed ring{id, layout, demand, size_bytes, channels};
  ring.heir = HeirOf(ring);
  rings_.push_back(ring);
  whole_bytes_ -= residence_.SramBytes(id);
  if (demand.carried) {
    carried_bytes_ += size_bytes;
  } else {
    // The last kernel of a bundle sees all of its rings, so the earlier ones need not be there yet.
    const Time until = ring.heir.valid() ? life.last_use : WithinRound(id).end;
    for (Time time = first; time < until; ++time) emptied_bytes_[end - 1 - time] += size_bytes;
  }
}

StorageId WorkingSet::HeirOf(const RingNeed& ring) const {
  if (ring.demand.carried) return {};
  const Time reader = liveness_.Of(ring.storage).last_use;
  const StorageId output = residence_.graph.kernels[reader].output().storage;
  if (!WritesWhereItReads(ring.storage, output, ring.layout)) return {};
  const auto heir =
      std::find_if(rings_.rbegin(), rings_.rend(), [&](const RingNeed& other) { return other.storage == output; });
  if (heir == rings_.rend() || heir->demand.carried || heir->layout != ring.layout ||
      heir->size_bytes != ring.size_bytes ||
      residence_.graph.storage(output).shape != residence_.graph.storage(ring.storage).shape)
    return {};
  // Both must start with the same row.
  for (int round = 0; round < cascade_.rounds(); ++round) {
    const Range lines = cascade_.TrackOf(output).LiveLines(round);
    if (!lines.empty() && lines != cascade_.TrackOf(ring.storage).LiveLines(round)) return {};
  }
  return output;
}

int64_t WorkingSet::SramBytes() const {
  return whole_bytes_ + carried_bytes_ + *std::max_element(emptied_bytes_.begin(), emptied_bytes_.end());
}

bool WorkingSet::WritesWhereItReads(StorageId input, StorageId output, Layout layout) const {
  const packing::PackedGraph& graph = residence_.graph;
  const Time writer = liveness_.Of(output).first_write;
  if (cascade_.TrackOf(input).last_reader != writer || cascade_.TrackOf(output).writers != 1) return false;
  if (cascade_.BundleOf(writer).kernels.size() > 1) return false;
  const packing::Storage& from = graph.storage(input);
  const packing::Storage& to = graph.storage(output);
  if (from.size_bytes != to.size_bytes) return false;
  if (layout == Layout::kBricks && from.shape != to.shape) return false;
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

Reuse WorkingSet::ReuseOf(StorageId input, StorageId output) const {
  const Cascade::Track& read = cascade_.TrackOf(input);
  const Cascade::Track& written = cascade_.TrackOf(output);
  const int64_t input_row = residence_.graph.storage(input).RowBytes(residence_.home(input).layout);
  const int64_t output_row = residence_.graph.storage(output).RowBytes(residence_.home(output).layout);
  const bool is_window = residence_.graph.IsBanded(input);
  // If a round's reads are over before its writes begin, those need only spare the rounds that follow.
  const auto lead = [&](bool reads_come_first) {
    const int ahead = reads_come_first ? 1 : 0;
    int64_t bytes = 0;
    for (int round = ahead; round < cascade_.rounds(); ++round) {
      int64_t needed_from = read.LiveLines(round - ahead).begin;
      if (is_window) needed_from = SpentWindowRows(residence_.graph, needed_from, read.LiveLines(round + 1).end);
      if (needed_from != kNoLine)
        bytes = std::max(bytes, written.LiveLines(round).end * output_row - needed_from * input_row);
    }
    return bytes;
  };
  Reuse reuse{input, output};
  const Layout layout = residence_.home(input).layout;
  reuse.in_place = !is_window && layout == residence_.home(output).layout &&
                   WritesWhereItReads(input, output, layout) && lead(/*reads_come_first=*/true) == 0;
  if (!reuse.in_place)
    reuse.lead_bytes = lead(read.last_reader < cascade_.BundleOf(liveness_.Of(output).first_write).kernels.begin);
  reuse.saved_bytes = std::min(residence_.WholeBytes(input),
                               residence_.WholeBytes(output) - RoundUp(reuse.lead_bytes, target::kAlignment));
  // The bytes that they share may be ones that neither needs now.
  for (const StorageId id : {input, output})
    reuse.saved_bytes -= residence_.WholeBytes(id) - residence_.BytesDuring(id, cascade_.kernels());
  return reuse;
}

std::optional<Reuse> WorkingSet::BestReuse() const {
  const auto [first, end] = cascade_.kernels();
  const bool may_overlap = residence_.analysis.options.overlap && cascade_.rounds() > 1;
  // In place wins a tie, since it leaves the allocator one buffer fewer.
  const auto worth = [&](const Reuse& reuse) {
    return std::tuple(residence_.SramBytes(reuse.input) > 0, reuse.saved_bytes, reuse.in_place);
  };
  std::optional<Reuse> best;
  for (const Cascade::Track& written : cascade_.tracks()) {
    const StorageId output = written.storage;
    if (liveness_.Of(output).first_write < first || liveness_.Of(output).last_use < end) continue;
    const int region = residence_.home(output).region;
    for (const Cascade::Track& read : cascade_.tracks()) {
      const StorageId input = read.storage;
      if (read.writers > 0 || liveness_.Of(input).last_use >= end || residence_.home(input).region != region) continue;
      const int64_t most_bytes = std::min(residence_.WholeBytes(input), residence_.WholeBytes(output));
      if (best && worth({input, output, 0, true, most_bytes}) <= worth(*best)) continue;
      const Reuse reuse = ReuseOf(input, output);
      const bool overlaps =
          may_overlap && !residence_.graph.storage(input).fixed && !residence_.graph.storage(output).fixed;
      if (reuse.saved_bytes > 0 && (reuse.in_place || overlaps) && (!best || worth(reuse) > worth(*best))) best = reuse;
    }
  }
  return best;
}

}  // namespace markeb::schedule
