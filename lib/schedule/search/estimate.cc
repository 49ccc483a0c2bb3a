#include "schedule/search/estimate.h"

#include <utility>

#include "schedule/tuning.h"

namespace markeb::schedule {
namespace {

using tuning::kKernelCommandBytes;
using tuning::kLoadCommandBytes;

}  // namespace

int64_t Score(const GroupCost& cost, int64_t spare_bytes, const Tactic& tactic) {
  // The more room there is beside a buffer, the likelier it is filled beforehand.
  const double crowding =
      cost.buffers.count == 0 ? 0 : static_cast<double>(cost.buffers.bytes()) / static_cast<double>(spare_bytes);
  const double exposed_share =
      tuning::kExposedWithRoom + tuning::kExposedByCrowding * crowding / (tactic.large_buffers ? 4 : 1);
  const auto early =
      cost.exposed_cycles - static_cast<int64_t>(static_cast<double>(cost.exposed_cycles) * exposed_share);
  // What is loaded early still takes the flash's time, only in another group.
  return std::max(cost.Cycles(early), cost.flash_cycles) + cost.flash_cycles / tuning::kFlashCyclesPerCycle +
         cost.busy_cycles / tuning::kBusyCyclesPerCycle + cost.command_bytes / tuning::kCommandBytesPerCycle;
}

const Striping::Kernel& Estimator::StripesOf(const Candidate& candidate, Time kernel) const {
  return candidates.stripings[candidate.striping.index].from_last[candidate.kernels.end - 1 - kernel];
}

Member Estimator::MemberOf(const Candidate& candidate, Time time, const Tiles& tiles, bool buffered) {
  const packing::Kernel& kernel = residence.graph.kernels[time];
  if (tiles.count == 0 || kernel.engine == packing::Engine::kCpu) return {tiles};
  const auto map_of = [&](StorageId id) {
    Home home = residence.home(id);
    const Time writer = residence.liveness.Of(id).first_write;
    if (candidate.striping.valid() && writer >= candidate.kernels.begin) {
      if (const std::optional<Layout>& ring = StripesOf(candidate, writer).ring)
        home = {residence.sram_region(), *ring};
    }
    return Situation::Map{static_cast<uint8_t>(residence.analysis.target.PortOf(home.region)), home.layout};
  };
  Situation situation{tiles.largest, buffered, map_of(kernel.output().storage)};
  for (size_t operand = 0; operand < kernel.inputs.size(); ++operand) {
    if (!kernel.inputs[operand].scalar) situation.inputs[operand] = map_of(kernel.inputs[operand].view.storage);
  }
  return {tiles, &costs_.Of(KernelAt(time), situation), buffered};
}

// One kernel, whose weights go through SRAM a slice of channels at a time.
GroupCost Estimator::Sliced(Time time, const Member& member, int64_t spare_bytes) const {
  const std::vector<packing::Kernel>& kernels = residence.graph.kernels;
  const TileCost& slice = *member.cost;
  const auto in_all = [&](int64_t cycles) { return cycles * kernels[time].shape.c / member.tiles.largest.c; };
  GroupCost cost;
  cost.buffers = {member.tiles.count > 1 && 2 * slice.LikelyBytes(1) <= spare_bytes ? 2 : 1, slice.LikelyBytes(1)};
  cost.busy_cycles = in_all(slice.buffered.cycles);
  cost.exposed_cycles = costs_.LoadCycles(slice.weight_bytes);
  cost.loadable_cycles = in_all(cost.exposed_cycles);
  cost.command_bytes =
      kKernelCommandBytes + member.tiles.count * (kLoadCommandBytes + CommandBytes(kernels[time], /*repeats=*/true));
  cost.flash_cycles =
      cost.loadable_cycles + in_all(slice.buffered.flash_cycles) + costs_.FetchCycles(cost.command_bytes);
  // With one buffer, loading and computing take turns.
  if (cost.buffers.count == 1) cost.busy_cycles += cost.loadable_cycles - cost.exposed_cycles;
  cost.busy_cycles = std::max(cost.busy_cycles, costs_.ReadCycles(cost.command_bytes));
  // Nothing is loaded before a stream starts.
  if (time == 0 || kernels[time - 1].engine == packing::Engine::kCpu) {
    cost.busy_cycles += cost.exposed_cycles;
    cost.exposed_cycles = 0;
  }
  return cost;
}

GroupCost Estimator::Whole(const Candidate& candidate, int64_t spare_bytes, const Tactic& tactic, Member& chosen) {
  const Time time = candidate.kernels.begin;
  const packing::Kernel& kernel = residence.graph.kernels[time];
  chosen = MemberOf(candidate, time, {1, kernel.shape}, /*buffered=*/false);
  if (chosen.cost == nullptr) return {};
  const TileCost& whole = *chosen.cost;
  const int64_t command_bytes = CommandBytes(kernel);
  const int64_t reading = costs_.ReadCycles(command_bytes);
  GroupCost best{.busy_cycles = std::max(whole.direct.cycles, reading),
                 .flash_cycles = whole.direct.flash_cycles + costs_.FetchCycles(command_bytes),
                 .command_bytes = command_bytes};
  if (kernel.filter == nullptr || !residence.analysis.CanBufferWeights()) return best;
  if (whole.weight_reads == 1) {
    // Read once, they gain from SRAM only by arriving early, which the prefetcher sees to.
    best.busy_cycles = std::max(whole.buffered.cycles, reading);
    best.loadable_cycles = whole.direct.flash_cycles - whole.buffered.flash_cycles;
    best.flash_cycles = std::max(best.flash_cycles, whole.direct.cycles - whole.buffered.cycles / 2);
  }

  // Slices of a shared filter would each be stored again for every way it is cut.
  const bool may_slice = costs_.filter(costs_.FilterOf(KernelAt(time))).users == 1 && !residence.graph.ReadsBands(time);
  const int64_t granule = costs_.SliceGranule(whole);
  int tried = 0;
  for (Hwc slice = kernel.shape; tried < tuning::kSliceDepthsTried; slice.c = RoundUp(slice.c / 2, granule)) {
    if (whole.weight_bytes * slice.c / kernel.shape.c <= spare_bytes) {
      ++tried;
      const Member member = MemberOf(candidate, time, {CeilDiv(kernel.shape.c, slice.c), slice}, /*buffered=*/true);
      const GroupCost cost = Sliced(time, member, spare_bytes);
      if (cost.buffers.bytes() <= spare_bytes && Score(cost, spare_bytes, tactic) < Score(best, spare_bytes, tactic)) {
        best = cost;
        chosen = member;
      }
    }
    if (slice.c <= granule || !may_slice) break;
  }
  return best;
}

Estimator::SlideCosts Estimator::Analyse(const Candidate& candidate) {
  SlideCosts result;
  for (Time time = candidate.kernels.begin; time < candidate.kernels.end; ++time) {
    const packing::Kernel& kernel = residence.graph.kernels[time];
    const Tiles& tiles = StripesOf(candidate, time).tiles;
    if (tiles.count == 0) continue;
    // Short stripes compute less, but refill the pipeline and read the weights all the same. So they count as halfway
    // to full.
    const auto in_all = [&](int64_t cycles) {
      const double full_tiles = static_cast<double>(tiles.elements) / static_cast<double>(tiles.largest.Elements());
      return static_cast<int64_t>(static_cast<double>(cycles) * (static_cast<double>(tiles.count) + full_tiles) / 2);
    };
    const Duration& direct = MemberOf(candidate, time, tiles, /*buffered=*/false).cost->direct;
    const int64_t direct_flash =
        kernel.filter != nullptr ? direct.flash_cycles * tiles.count : in_all(direct.flash_cycles);
    const int64_t command_bytes = CommandBytes(kernel, /*repeats=*/candidate.kernels.size() == 1) * tiles.count;
    // Commands compete with weights that are read where they lie.
    const int64_t flash = direct_flash + costs_.FetchCycles(command_bytes);
    const int64_t reading = costs_.ReadCycles(command_bytes);
    const int64_t busy = std::max({in_all(direct.cycles), flash, reading});
    result.direct.command_bytes += command_bytes;
    result.direct.busy_cycles += busy;
    result.direct.flash_cycles += flash;
    if (kernel.filter == nullptr || !residence.analysis.CanBufferWeights()) continue;

    const TileCost& held = *MemberOf(candidate, time, tiles, /*buffered=*/true).cost;
    const int64_t groups = CeilDiv(kernel.shape.c, tiles.largest.c);
    const int64_t load = groups * costs_.LoadCycles(held.weight_bytes);
    const Hold hold{.kernel = time,
                    .size_bytes = groups * held.LikelyBytes(1),
                    .load_cycles = load,
                    .busy_saved = busy - std::max(in_all(held.buffered.cycles), reading),
                    .flash_saved = direct_flash - in_all(held.buffered.flash_cycles) - load};
    if (hold.busy_saved + hold.flash_saved / tuning::kFlashCyclesPerCycle > load / tuning::kHiddenLoadParts)
      result.holds.push_back(hold);
  }
  const auto worth = [](const Hold& hold) {
    return static_cast<double>(tuning::kFlashCyclesPerCycle * hold.busy_saved + hold.flash_saved) /
           static_cast<double>(hold.size_bytes);
  };
  std::stable_sort(result.holds.begin(), result.holds.end(),
                   [&](const Hold& a, const Hold& b) { return worth(a) > worth(b); });
  return result;
}

GroupCost Estimator::Evaluate(CandidateId id, int64_t spare_bytes, const Tactic& tactic, Group* group) {
  const Candidate& candidate = candidates.all[id.index];
  const auto [begin, end] = candidate.kernels;
  if (!candidate.striping.valid()) {
    Member member;
    const GroupCost cost = Whole(candidate, spare_bytes, tactic, member);
    if (group == nullptr) return cost;
    *group = {{candidate.kernels}, {member}, candidate.sram_bytes, cost};
    return cost;
  }
  if (!slides_[id.index]) slides_[id.index] = Analyse(candidate);
  GroupCost cost = slides_[id.index]->direct;
  if (group != nullptr) {
    *group = {.nest = {.kernels = candidate.kernels, .slide = candidates.stripings[candidate.striping.index].slide},
              .sram_bytes = candidate.sram_bytes};
    for (Time time = begin; time < end; ++time)
      group->members.push_back(MemberOf(candidate, time, StripesOf(candidate, time).tiles, /*buffered=*/false));
  }
  for (const Hold& hold : slides_[id.index]->holds) {
    if (cost.buffers.bytes() + hold.size_bytes > spare_bytes) continue;
    cost.busy_cycles -= hold.busy_saved;
    cost.flash_cycles -= hold.flash_saved;
    cost.loadable_cycles += hold.load_cycles;
    cost.exposed_cycles += hold.load_cycles;
    cost.buffers = {1, cost.buffers.bytes() + hold.size_bytes};
    if (group == nullptr) continue;
    Member& member = group->members[hold.kernel - begin];
    member = MemberOf(candidate, hold.kernel, member.tiles, /*buffered=*/true);
  }
  if (group != nullptr) group->cost = cost;
  return cost;
}

}  // namespace markeb::schedule
