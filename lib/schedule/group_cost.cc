#include "schedule/group_cost.h"

#include <algorithm>
#include <utility>

namespace markeb::schedule {
namespace {

// Typical bytes of commands for one operation after another kernel's, and after its own kernel's.
constexpr int64_t kKernelCommandBytes = 110;
constexpr int64_t kRepeatCommandBytes = 32;

constexpr int kSliceDepthsTried = 3;

}  // namespace

int64_t GroupCosts::Score(const GroupCost& cost, int64_t spare_bytes) {
  // The more room there is beside a buffer, the likelier it is filled beforehand.
  const double crowding =
      cost.buffer_bytes == 0 ? 0 : static_cast<double>(cost.buffer_bytes) / static_cast<double>(spare_bytes);
  const auto exposed = static_cast<int64_t>(static_cast<double>(cost.exposed_cycles) * (0.1 + 0.8 * crowding));
  // Time that the flash has left over goes to later weights, and commands take room in it.
  return std::max(cost.busy_cycles + exposed, cost.flash_cycles) + cost.flash_cycles / 4 + cost.busy_cycles / 8 +
         cost.command_bytes / kCommandBytesPerCycle;
}

const Timing& GroupCosts::TimingOf(const Candidate& candidate, int index, int64_t depth, bool buffered) {
  const packing::Kernel& kernel = setting_.graph.kernels[index];
  const Trial* trial = candidate.trial >= 0 ? &candidates_.trials[candidate.trial] : nullptr;
  Situation situation{static_cast<int32_t>(kernel.shape.h), static_cast<int32_t>(depth), buffered};
  if (trial != nullptr) situation.rows = std::max(1, trial->stripes[candidate.last - index].most_rows);
  const auto set = [&](size_t slot, StorageId id) {
    Place place = setting_.place(id);
    if (const int writer = setting_.life(id).first_write; trial != nullptr && writer >= candidate.first) {
      const std::optional<Layout>& ring = trial->ring_layouts[candidate.last - writer];
      if (ring) place = {setting_.sram_region(), *ring};
    }
    situation.SetPlace(slot, setting_.target.PortOf(place.region), place.layout);
  };
  set(0, kernel.output().storage);
  for (size_t operand = 0; operand < kernel.inputs.size(); ++operand) {
    if (!kernel.inputs[operand].scalar) set(operand + 1, kernel.inputs[operand].view.storage);
  }
  return costs_.Of(index, situation);
}

GroupCost GroupCosts::Unstriped(const Candidate& candidate, int64_t spare_bytes) {
  const packing::Kernel& kernel = setting_.graph.kernels[candidate.last];
  if (kernel.engine == packing::Engine::kCpu) return {};
  const int64_t depth = kernel.shape.c;
  const Timing& direct = TimingOf(candidate, candidate.last, depth, false);
  GroupCost best{direct.direct_cycles, direct.direct_flash_cycles + costs_.FetchCycles(kKernelCommandBytes)};
  best.slice_depth = depth;
  best.command_bytes = kKernelCommandBytes;
  if (kernel.filter == nullptr || !setting_.CanBufferWeights()) return best;
  if (direct.weight_reads == 1) {
    // Read once, they gain from SRAM only by arriving early, which the prefetcher sees to.
    best.busy_cycles = direct.buffered_cycles;
    best.loadable_cycles = direct.direct_flash_cycles - direct.buffered_flash_cycles;
    best.flash_cycles = std::max(best.flash_cycles, direct.direct_cycles - direct.buffered_cycles / 2);
  }

  // Slices of a shared filter would each be stored again for every way it is cut.
  const bool may_slice = costs_.filters()[costs_.FilterIndex(candidate.last)].users == 1;
  const int64_t granule = std::max<int64_t>(kBrickDepth, direct.blocking.micro_block.c * setting_.target.npu.cores);
  int tried = 0;
  for (int64_t slice = depth; tried < kSliceDepthsTried;) {
    if (direct.weight_bytes * slice / depth <= spare_bytes) {
      ++tried;
      const Timing& timing = TimingOf(candidate, candidate.last, slice, true);
      const int64_t count = CeilDiv(depth, slice);
      const int64_t load = costs_.LoadCycles(timing.weight_bytes);
      GroupCost cost{.slice_depth = slice, .buffered = 1};
      cost.buffer_count = count > 1 && 2 * Reserved(timing) <= spare_bytes ? 2 : 1;
      cost.buffer_bytes = cost.buffer_count * Reserved(timing);
      cost.busy_cycles = timing.buffered_cycles * depth / slice;
      cost.loadable_cycles = load * depth / slice;
      cost.exposed_cycles = load;
      cost.command_bytes = kKernelCommandBytes + count * (kLoadCommandBytes + kRepeatCommandBytes);
      cost.flash_cycles =
          cost.loadable_cycles + timing.buffered_flash_cycles * depth / slice + costs_.FetchCycles(cost.command_bytes);
      // With one buffer, loading and computing take turns.
      if (cost.buffer_count == 1) cost.busy_cycles += cost.loadable_cycles - load;
      cost.busy_cycles = std::max(cost.busy_cycles, costs_.ReadCycles(cost.command_bytes));
      if (setting_.StartsSegment(candidate.first)) cost.busy_cycles += std::exchange(cost.exposed_cycles, 0);
      if (cost.buffer_bytes <= spare_bytes && Score(cost, spare_bytes) < Score(best, spare_bytes)) best = cost;
    }
    if (slice <= granule || !may_slice) break;
    slice = RoundUp(slice / 2, granule);
  }
  return best;
}

GroupCosts::Striped GroupCosts::Analyse(const Candidate& candidate) {
  Striped result;
  const int64_t command_bytes = candidate.first == candidate.last ? kRepeatCommandBytes : kKernelCommandBytes;
  for (int index = candidate.first; index <= candidate.last; ++index) {
    const packing::Kernel& kernel = setting_.graph.kernels[index];
    const Stripes stripes = candidates_.trials[candidate.trial].stripes[candidate.last - index];
    if (stripes.count == 0) continue;
    // Short stripes compute less, but refill the pipeline and read the weights all the same.
    const auto in_all = [&](int64_t cycles) {
      return cycles * (stripes.count * int64_t{stripes.most_rows} + kernel.shape.h) / (2 * int64_t{stripes.most_rows});
    };
    const Timing& direct = TimingOf(candidate, index, kernel.shape.c, false);
    const int64_t direct_flash =
        kernel.filter != nullptr ? direct.direct_flash_cycles * stripes.count : in_all(direct.direct_flash_cycles);
    const int64_t direct_busy = std::max(in_all(direct.direct_cycles), direct_flash);
    const int64_t all_command_bytes = command_bytes * stripes.count * (1 + std::ssize(kernel.links));
    const int64_t commands = costs_.FetchCycles(all_command_bytes);
    const int64_t reading = costs_.ReadCycles(all_command_bytes);
    // Commands compete with weights that are read where they lie.
    const int64_t busy = std::max({direct_busy, direct_flash + commands, reading});
    result.direct.command_bytes += all_command_bytes;
    result.direct.busy_cycles += busy;
    result.direct.flash_cycles += direct_flash + commands;
    if (kernel.filter == nullptr || !setting_.CanBufferWeights()) continue;

    const Timing& held = TimingOf(candidate, index, kernel.shape.c, true);
    const int64_t load = costs_.LoadCycles(held.weight_bytes);
    const Hold hold{candidate.last - index, Reserved(held), load,
                    busy - std::max(in_all(held.buffered_cycles), reading),
                    direct_flash - in_all(held.buffered_flash_cycles) - load};
    if (hold.busy_saved + hold.flash_saved / 4 > load / 2) result.holds.push_back(hold);
  }
  const auto worth = [](const Hold& hold) {
    return static_cast<double>(4 * hold.busy_saved + hold.flash_saved) / static_cast<double>(hold.size_bytes);
  };
  std::stable_sort(result.holds.begin(), result.holds.end(),
                   [&](const Hold& a, const Hold& b) { return worth(a) > worth(b); });
  return result;
}

GroupCost GroupCosts::Evaluate(size_t index, int64_t spare_bytes) {
  const Candidate& candidate = candidates_.all[index];
  if (candidate.trial < 0) return Unstriped(candidate, spare_bytes);
  if (!striped_[index]) striped_[index] = Analyse(candidate);
  GroupCost cost = striped_[index]->direct;
  for (const Hold& hold : striped_[index]->holds) {
    if (cost.buffer_bytes + hold.size_bytes > spare_bytes) continue;
    cost.busy_cycles -= hold.busy_saved;
    cost.flash_cycles -= hold.flash_saved;
    cost.loadable_cycles += hold.load_cycles;
    cost.exposed_cycles += hold.load_cycles;
    cost.buffer_bytes += hold.size_bytes;
    cost.buffer_count = 1;
    cost.buffered |= uint64_t{1} << hold.position;
  }
  return cost;
}

}  // namespace markeb::schedule
