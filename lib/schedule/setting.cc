#include "schedule/setting.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "packing/footprint.h"
#include "packing/io_regions.h"

namespace markeb::schedule {
namespace {

using packing::Role;

// Long enough for a softmax and the operators around it.
constexpr int kLongestCascade = 48;
static_assert(kLongestCascade <= 64, "GroupCost::buffered has one bit for each kernel of a cascade");

}  // namespace

Setting::Setting(const packing::PackedGraph& graph, const target::Target& target, const Options& options,
                 int64_t spill_above)
    : graph(graph), target(target), options(options) {
  FindLifetimes();
  ChoosePlaces();
  if (target.HasFastRegion()) Spill(spill_above);
  MatchLayouts();
  SumLiveBytes();
  FindCascadeBounds();
}

Range Setting::LiveRange(StorageId id) const {
  const int64_t begin = std::max(life(id).first_write, 0);
  return {begin, std::max<int64_t>(begin + 1, std::min(life(id).last_use + 1, kernel_count()))};
}

Layout Setting::PreferredLayout(StorageId id, int region) const {
  const packing::Storage& storage = graph.storage(id);
  if (!storage.bricks_allowed) return Layout::kNhwc;
  const int64_t dense = storage.RowBytes(Layout::kNhwc);
  const int64_t padding = storage.RowBytes(Layout::kBricks) - dense;
  // Outside the SRAM bytes are cheap and short bursts dear.
  return padding * (region == sram_region() ? 8 : 2) <= dense ? Layout::kBricks : Layout::kNhwc;
}

int64_t Setting::WholeBytes(StorageId id) const {
  const packing::Storage& storage = graph.storage(id);
  const bool dense = place(id).layout == Layout::kNhwc;
  return RoundUp(dense ? storage.size_bytes : storage.shape.h * storage.RowBytes(Layout::kBricks), target::kAlignment);
}

void Setting::FindLifetimes() {
  lives_.resize(graph.storages.size());
  for (const packing::Declared& declared : graph.declared) lives_[declared.storage.index].last_use = 0;
  for (int time = 0; time < kernel_count(); ++time) {
    const auto use = [&](StorageId id) -> Lifetime& {
      Lifetime& life = lives_[id.index];
      life.last_use = time;
      ++life.uses;
      return life;
    };
    for (const packing::Operand& input : graph.kernels[time].inputs) {
      if (!input.scalar) use(input.view.storage);
    }
    for (const packing::View& output : graph.kernels[time].outputs) {
      Lifetime& life = use(output.storage);
      if (life.first_write < 0) life.first_write = time;
    }
  }
  for (const StorageId output : graph.outputs) lives_[output.index].last_use = kernel_count();
  for (const packing::Declared& declared : graph.declared) {
    if (!declared.segment) continue;
    lives_[declared.storage.index].last_use = static_cast<int>(graph.segments[*declared.segment].kernels.end);
  }
  for (size_t index = 0; index < lives_.size(); ++index) {
    if (graph.storages[index].role == Role::kVariable) lives_[index] = {-1, kernel_count(), lives_[index].uses};
    if (graph.storages[index].role == Role::kConstant) lives_[index].last_use = -1;
  }
}

void Setting::ChoosePlaces() {
  for (StorageId id{0}; id.index < static_cast<int32_t>(graph.storages.size()); ++id.index) {
    const Role role = graph.storage(id).role;
    int region = role == Role::kInternal ? sram_region() : target::kArenaRegion;
    if (role == Role::kConstant) region = target::kConstantRegion;
    if (const std::optional<packing::Address>& fixed = graph.storage(id).fixed) region = fixed->region;
    places_.push_back({region, PreferredLayout(id, region)});
  }
}

void Setting::Spill(int64_t spill_above) {
  // What stays long and is seldom used goes first.
  const auto regret = [&](StorageId id) {
    return static_cast<double>(life(id).uses) / static_cast<double>(WholeBytes(id) * LiveRange(id).size());
  };
  // By regret, then by age. An entry stays after its storage's last use, until it comes first.
  std::multimap<double, StorageId> resident;
  std::vector<int64_t> freed_by(kernel_count() + 1);
  int64_t bytes = 0;
  for (int time = 0; time < kernel_count(); bytes -= freed_by[time++]) {
    for (const packing::View& output : graph.kernels[time].outputs) {
      const StorageId id = output.storage;
      if (life(id).first_write != time || SramBytes(id) == 0) continue;
      resident.emplace(regret(id), id);
      bytes += WholeBytes(id);
      freed_by[life(id).last_use] += WholeBytes(id);
    }
    while (bytes > spill_above && !resident.empty()) {
      const StorageId victim = resident.begin()->second;
      resident.erase(resident.begin());
      if (life(victim).last_use < time) continue;
      bytes -= WholeBytes(victim);
      freed_by[life(victim).last_use] -= WholeBytes(victim);
      places_[victim.index] = {target::kArenaRegion, PreferredLayout(victim, target::kArenaRegion)};
      spills_ = true;
    }
  }
}

// An elementwise output can take its input's place only in the same layout. A map that no window reads gains little
// from bricks, so it follows such a partner.
void Setting::MatchLayouts() {
  std::vector<bool> windowed(graph.storages.size());
  std::vector<std::pair<StorageId, StorageId>> partners;
  for (int time = 0; time < kernel_count(); ++time) {
    const packing::Kernel& kernel = graph.kernels[time];
    for (size_t operand = 0; operand < kernel.inputs.size(); ++operand) {
      const StorageId input = kernel.inputs[operand].view.storage;
      if (!input.valid()) continue;
      if (!packing::IsPointwise(kernel, operand)) {
        windowed[input.index] = true;
        continue;
      }
      const StorageId output = kernel.output().storage;
      const bool alike = graph.storage(input).size_bytes == graph.storage(output).size_bytes &&
                         place(input).region == place(output).region;
      if (alike && life(input).last_use == time) partners.emplace_back(input, output);
    }
  }
  const auto follow = [&](StorageId leader, StorageId follower) {
    if (place(leader).layout == Layout::kNhwc && !windowed[follower.index])
      places_[follower.index].layout = Layout::kNhwc;
  };
  for (const auto& [input, output] : partners) follow(input, output);
  for (auto pair = partners.rbegin(); pair != partners.rend(); ++pair) follow(pair->second, pair->first);
}

void Setting::SumLiveBytes() {
  sram_freed_.assign(kernel_count() + 1, 0);
  const auto across = [&](auto bytes_of) {
    std::vector<int64_t> sums(kernel_count() + 2);
    for (StorageId id{0}; id.index < static_cast<int32_t>(lives_.size()); ++id.index) {
      if (life(id).last_use < 0) continue;
      sums[life(id).first_write + 1] += bytes_of(id);
      sums[life(id).last_use + 1] -= bytes_of(id);
    }
    std::partial_sum(sums.begin(), sums.end(), sums.begin());
    return sums;
  };
  sram_across_ = across([&](StorageId id) { return SramBytes(id); });
  bytes_across_ = across([&](StorageId id) { return WholeBytes(id); });
  spilled_across_ = across([&](StorageId id) { return IsSpilled(id) ? WholeBytes(id) : 0; });
  for (StorageId id{0}; id.index < static_cast<int32_t>(lives_.size()); ++id.index) {
    if (life(id).last_use >= 0) sram_freed_[life(id).last_use] += SramBytes(id);
  }
}

void Setting::FindCascadeBounds() {
  earliest_.resize(kernel_count());
  const int first_writer = options.io_regions_may_coincide ? packing::FirstOutputWriter(graph) : -1;
  for (const packing::Segment& segment : graph.segments) {
    int earliest = static_cast<int>(segment.kernels.begin);
    for (int time = earliest; time < segment.kernels.end; ++time) {
      const packing::Kernel& kernel = graph.kernels[time];
      if (time == first_writer) earliest = std::max(earliest, packing::LastInputReader(graph) + 1);
      // A variable is written only after all its readers have finished.
      const bool alone = !options.cascade || kernel.engine != packing::Engine::kNpu ||
                         graph.storage(kernel.output().storage).role == Role::kVariable;
      earliest_[time] = alone ? time : std::max(earliest, time + 1 - kLongestCascade);
      if (alone) earliest = time + 1;
    }
  }
}

}  // namespace markeb::schedule
